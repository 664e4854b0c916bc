"""Jobs of several kinds, at any batch size: `batch_jobs.py KIND --batch-size N`."""

import argparse
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

WIDTH = 384
WORDS = 12000
STEPS = 4


def encoder(layers: int) -> list[nn.Module]:
    blocks = [nn.TransformerEncoderLayer(WIDTH, 6, 4 * WIDTH, batch_first=True) for _ in range(layers)]
    return [nn.Embedding(WORDS, WIDTH), *blocks]


def language_model(layers: int = 6) -> nn.Module:
    return nn.Sequential(*encoder(layers), nn.Linear(WIDTH, WORDS))


def batches(size: int, lengths: tuple[int, ...] = (384,) * STEPS) -> Iterator[Tensor]:
    return (torch.randint(WORDS, (size, length), device="cuda") for length in lengths)


def token_loss(logits: Tensor, tokens: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1), tokens.flatten())


def adam_for(model: nn.Module) -> torch.optim.Optimizer:
    torch.set_default_device(None)
    return torch.optim.AdamW(model.parameters())


def train(model: nn.Module, data: Iterator[Tensor], loss_of: Callable[[Tensor, Tensor], Tensor] = token_loss) -> None:
    optimizer = adam_for(model)
    for batch in data:
        optimizer.zero_grad()
        loss_of(model(batch), batch).backward()
        optimizer.step()


def mean_loss(output: Tensor, _batch: Tensor) -> Tensor:
    return output.mean()


class Block(nn.Module):
    """Attention written out, so that its scores are kept."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, 6, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(((q @ k.transpose(-1, -2)).softmax(-1) @ v).transpose(1, 2).flatten(2))
        result: Tensor = x + self.feed(x)
        return result


class TiedModel(nn.Module):
    def __init__(self, recomputes: bool) -> None:
        super().__init__()
        self.recomputes = recomputes
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(8))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if self.recomputes else block(x)
        return F.linear(x, self.embedding.weight)


def mixed_precision(size: int) -> None:
    model = language_model()
    optimizer = adam_for(model)
    for tokens in batches(size):
        with torch.autocast("cuda", torch.float16):
            logits = model(tokens)
            loss = token_loss(logits, tokens)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()


def accumulating(size: int) -> None:
    model = language_model(3)
    torch.set_default_device(None)
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    for count, tokens in enumerate(batches(size, (384,) * 9), 1):
        token_loss(model(tokens), tokens).backward()  # type: ignore[no-untyped-call]
        if count % 3 == 0:
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()


def inference(size: int) -> None:
    model = TiedModel(recomputes=False)
    with torch.no_grad():
        for tokens in batches(size):
            model(tokens).argmax(-1)


def wide(size: int) -> None:
    model = nn.Sequential(*[module for _ in range(10) for module in (nn.Linear(3072, 3072), nn.GELU())])
    train(model, (torch.randn(size, 100, 3072, device="cuda") for _ in range(STEPS)), mean_loss)


def convolutional(size: int) -> None:
    torch.backends.cudnn.enabled = False
    widths = [3, 32, 64, 128, 256]
    stages = [(nn.Conv2d(a, b, 3), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2)) for a, b in zip(widths, widths[1:])]
    model = nn.Sequential(*[module for stage in stages for module in stage])
    train(model, (torch.randn(size, 3, 512, 512, device="cuda") for _ in range(STEPS)), mean_loss)


KINDS: dict[str, Callable[[int], None]] = {
    "language": lambda size: train(language_model(), batches(size)),
    "encoder": lambda size: train(nn.Sequential(*encoder(12)), batches(size), mean_loss),
    "tied": lambda size: train(TiedModel(recomputes=False), batches(size)),
    "checkpointed": lambda size: train(TiedModel(recomputes=True), batches(size)),
    "varying": lambda size: train(language_model(3), batches(size, (200, 320, 250, 384, 300))),
    "data-parallel": lambda size: train(nn.DataParallel(language_model(3)), batches(size)),
    "mixed-precision": mixed_precision,
    "accumulating": accumulating,
    "inference": inference,
    "wide": wide,
    "convolutional": convolutional,
}


def run(kind: str, size: int) -> None:
    # The models are made on the card, which is far quicker.
    torch.set_default_device("cuda")
    KINDS[kind](size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--batch-size", type=int, required=True)
    arguments = parser.parse_args()
    run(arguments.kind, arguments.batch_size)
