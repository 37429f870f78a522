# The benchmark, and the targets that need PyTorch to export models. BENCH passes words on to `python -m bench`.

.PHONY: bench bench-streams bench-language bench-arm bench-mcu test-zoo test-hub test-examples example-models

ZOO ?= build/zoo
LARGE ?= build/large
DETECTORS ?= build/detectors
HUB ?= build/hub

$(ZOO)/models.tsv:
	@$(MAKE) --no-print-directory python-bench
	$(PYTHON) -m bench.zoo $(ZOO)

$(LARGE)/models.tsv:
	@$(MAKE) --no-print-directory python-bench
	$(PYTHON) -m bench.large $(LARGE)

$(DETECTORS)/models.tsv:
	@$(MAKE) --no-print-directory python-bench
	$(PYTHON) -m bench.detectors $(DETECTORS)

$(HUB)/models.tsv:
	@$(MAKE) --no-print-directory python-bench
	$(PYTHON) -m tests.hub.export $(HUB)

bench: ## Time the zoo, larger models, detectors and the models in MODELS beside ONNX Runtime and OpenVINO
	@tools/packages.sh install build
	@$(MAKE) --no-print-directory $(PARALLEL) $(BUILD)/aotc python-bench
	@$(MAKE) --no-print-directory $(ZOO)/models.tsv $(LARGE)/models.tsv $(DETECTORS)/models.tsv
	AOTC=$(BUILD)/aotc $(PYTHON) -m bench --models $(ZOO):$(LARGE):$(DETECTORS):$(MODELS) $(BENCH)
	$(if $(BENCH),,@$(MAKE) --no-print-directory bench-streams)
	$(if $(BENCH),,@$(MAKE) --no-print-directory bench-language || echo "The speech and language models were not timed")

bench-streams: $(BUILD)/aotc python ## Time the audio models in MODELS as streams, beside ONNX Runtime
	AOTC=$(BUILD)/aotc MODELS='$(MODELS)' $(PYTHON) -m bench.streams

bench-language: python-package example-models $(HUB)/models.tsv ## Time SmolLM2, MiniLM, Piper and Whisper on one and two threads
	PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench.language --folder $(BUILD) $(BENCH)

build/arm/ready: bench/arm/setup.sh tools/requirements/test.txt | python
	PYTHON=$(abspath $(dir $(PYTHON)))/python bench/arm/setup.sh $(@D) tools/requirements/test.txt
	@touch $@

bench-arm: test-packages $(BUILD)/aotc build/arm/ready ## Count the models in MODELS on emulated Arm cores, beside the peers
	@tools/packages.sh install arm
	AOTC=$(BUILD)/aotc $(PYTHON) -m bench.arm --models '$(MODELS)' $(BENCH)

bench-mcu: test-packages $(BUILD)/aotc python ## Count the models in MODELS on emulated microcontrollers
	AOTC=$(BUILD)/aotc $(PYTHON) -m bench.mcu --models '$(MODELS)' $(BENCH)

test-zoo: override MODELS = $(ZOO):$(DETECTORS)
test-zoo: test-packages $(BUILD)/aotc python $(ZOO)/models.tsv $(DETECTORS)/models.tsv ## Test torchvision's classifiers and detectors
	$(PYTEST) -m wide tests/models $(TESTS)

test-hub: override MODELS = $(HUB)
test-hub: test-packages $(BUILD)/aotc python $(HUB)/models.tsv ## Test trained models from Hugging Face
	$(PYTEST) -m hub $(TESTS)

EXAMPLE_MODELS := voice/silero_vad.onnx embeddings/onnx/model.onnx camera/resnet18.onnx chat/model.onnx \
    speak/piper.onnx transcribe/decoder.onnx

example-models: python-bench
	@for model in $(EXAMPLE_MODELS); do folder=$${model%%/*}; \
	    $(MAKE) --no-print-directory -s -C examples/$$folder PYTHON=$(abspath $(dir $(PYTHON)))/python \
	        OUT=$(CURDIR)/build/examples/$$folder $(CURDIR)/build/examples/$$model || exit; done

test-examples: test-packages $(BUILD)/aotc example-models ## Build and run the examples that download trained models
	@tools/packages.sh install examples
	$(PYTEST) -m downloads $(TESTS)
