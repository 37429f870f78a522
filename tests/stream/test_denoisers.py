"""Two denoisers, as PyTorch exports them, streamed in random blocks."""

import pytest

from tests.support import build

from .streaming import check_stream

pytestmark = pytest.mark.downloads  # of PyTorch


def tasnet():
    """A learnt filter bank, a mask from dilated separable convolutions with cumulative norms, and overlap-add."""
    import torch
    from torch import nn

    class CumulativeNorm(nn.Module):
        def forward(self, x):
            count = torch.arange(1, x.shape[2] + 1, dtype=x.dtype) * x.shape[1]
            mean, square = (y.sum(1, keepdim=True).cumsum(2) / count for y in (x, x * x))
            return (x - mean) / (square - mean * mean + 1e-3).sqrt()

    def block(dilation):
        depthwise = [nn.ConstantPad1d((2 * dilation, 0), 0), nn.Conv1d(48, 48, 3, dilation=dilation, groups=48)]
        return nn.Sequential(
            nn.Conv1d(24, 48, 1), nn.PReLU(), CumulativeNorm(), *depthwise, nn.PReLU(), nn.Conv1d(48, 24, 1)
        )

    class TasNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.encode, self.decode = nn.Conv1d(1, 64, 16, 8), nn.ConvTranspose1d(64, 1, 16, 8)
            self.narrow, self.mask = nn.Conv1d(64, 24, 1), nn.Conv1d(24, 64, 1)
            self.blocks = nn.ModuleList(block(dilation) for dilation in (1, 2, 4, 8))

        def forward(self, x):
            bands = self.encode(x).relu()
            h = self.narrow(bands)
            for each in self.blocks:
                h = h + each(h)
            return self.decode(bands * self.mask(h).sigmoid())

    return TasNet(), [1, 1, 800], 2


def convolutional_recurrent():
    """An hourglass over the frequencies of a spectrogram, causal in time, around an LSTM."""
    import torch
    from torch import nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            sizes = [(1, 8), (8, 16)]
            self.down = nn.ModuleList(nn.Conv2d(a, b, (2, 3), (1, 2), (1, 0)) for a, b in sizes)
            self.norms = nn.ModuleList(nn.BatchNorm2d(b) for _, b in sizes)
            self.up = nn.ModuleList(nn.ConvTranspose2d(2 * b, a, (2, 3), (1, 2)) for a, b in reversed(sizes))
            self.lstm = nn.LSTM(16 * 7, 16 * 7, batch_first=True)

        def forward(self, x):
            h, skips = x, []
            for down, norm in zip(self.down, self.norms):
                h = nn.functional.elu(norm(down(h)[:, :, :-1]))
                skips.append(h)
            h = self.lstm(h.transpose(1, 2).flatten(2))[0].reshape(1, -1, 16, 7).transpose(1, 2)
            for up in self.up:
                h = nn.functional.elu(up(torch.cat([h, skips.pop()], 1))[:, :, :-1])
            return x * h.sigmoid()

    return Network(), [1, 1, 20, 31], 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [tasnet, convolutional_recurrent])
def test_it_gives_its_offline_answers(make, tmp_path):
    import torch

    torch.manual_seed(0)
    module, shape, axis = make()
    path = tmp_path / "model.onnx"
    names = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {axis: "n"}}}
    torch.onnx.export(module.eval(), (torch.zeros(shape),), path, dynamo=False, **names)
    check_stream(path, build(path, "--dim", "n=1..512", "--stream", "n"), 3000)
