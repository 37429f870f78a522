"""Random whole graphs, compiled under random flags and compared with ONNX Runtime. See docs/testing.md."""
