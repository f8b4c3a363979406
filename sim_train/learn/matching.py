"""Teaches the matcher, apart from the rest of the network: each cell of each view is tried against every photo."""

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from sim_train.learn.gallery import Gallery, Sightings
from sim_train.learn.graphs import mixed_precision
from sim_train.networks.matcher import Matcher, evidence

OFFICES, VIEWS = 12, 8  # in an update
DISTANCE_M = (0.5, 5.0)
FULL_PX = 12  # of an object in a cell, for the cell to count wholly
OTHERS_WEIGHT = 1 / 16  # of what is not the goal's object: twelve offices hold twelve times a search's look-alikes
VIEW_WEIGHT = 10.0  # of a whole view's evidence, by which the robot claims, against one cell
MUON_GAIN = 2.0  # times the learning rate
WEIGHT_DECAY = 0.03
CLEAR_PX = 60  # a view of an object that is good enough to name it from


def matching_loss(logits: Tensor, pixels: Tensor) -> Tensor:
    """`logits` is (offices, views, cells, offices, objects), and `pixels` (offices, views, objects, cells)."""
    shown, in_all = (pixels / FULL_PX).clamp(max=1), pixels.sum(-1, keepdim=True)
    weight = 2 * (shown.sum(-1, keepdim=True) + 1).rsqrt()  # or close-ups would drown out distant sightings
    by_cell = errors(logits, weight * shown, pixels > 0)
    by_view = errors(evidence(logits, 2)[:, :, None], in_all > CLEAR_PX, in_all > 0)
    return (by_cell + VIEW_WEIGHT * by_view) / pixels[..., 0, 0].numel()


def errors(logits: Tensor, wanted: Tensor, allowed: Tensor) -> Tensor:
    """Each miss costs by how much it was `wanted`, and each false alarm unless it was `allowed`."""
    own = logits.diagonal(0, 0, 3).permute(3, 0, 2, 1)
    false_alarms = functional.softplus(logits).sum() - (functional.softplus(own) * allowed).sum()
    return (wanted * functional.softplus(-own)).sum() + OTHERS_WEIGHT * false_alarms


def named_share(logits: Tensor, pixels: Tensor) -> Tensor:
    """Of the objects in clear view, those that match their own photo better than any other."""
    best = torch.einsum("ovkc,ovcg->ovkg", pixels, logits.flatten(3)).argmax(-1)
    own = torch.arange(logits[0, 0, 0].numel(), device=logits.device).view(len(logits), 1, -1)
    return (best == own)[pixels.sum(-1) > CLEAR_PX].float().mean()


def tried(matcher: Matcher, sightings: Sightings) -> tuple[Tensor, Tensor]:
    """The arguments of `matching_loss`."""
    with mixed_precision(sightings.image.device):
        logits = matcher.logits(sightings.image.flatten(0, 1), matcher.key(sightings.goal.flatten(0, 1))[None])
    pixels = sightings.pixels.flatten(3)
    return logits.view(*pixels.shape[:2], -1, *sightings.goal.shape[:2]), pixels


class Matching:
    """Its optimisers remember only the last few updates, so a checkpoint does not keep them."""

    def __init__(self, matcher: Matcher, galleries: list[Gallery]) -> None:
        self._matcher, self._galleries = matcher, galleries
        # Muon learns these about twice as fast as Adam does.
        matrices = [layer.weight for layer in (*matcher.layers[1:], matcher.project, matcher.refine_hidden)]
        rest = [weight for weight in matcher.parameters() if all(weight is not matrix for matrix in matrices)]
        self._muon = torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
        self._adam = torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True)

    def learn(self, frames: int, rate: float) -> dict[str, float]:
        """From about this many views, taken from each gallery in turn. Returns figures for the log."""
        self._muon.param_groups[0]["lr"], self._adam.param_groups[0]["lr"] = MUON_GAIN * rate, rate
        figures = []
        for update in range(max(round(frames / (OFFICES * VIEWS)), 1)):
            gallery = self._galleries[update % len(self._galleries)]
            logits, pixels = tried(self._matcher, gallery.draw(VIEWS, DISTANCE_M))
            loss = matching_loss(logits, pixels)
            self._matcher.zero_grad()
            loss.backward()
            for weight in self._matcher.parameters() if distributed.is_initialized() else ():
                distributed.all_reduce(weight.grad)
            norm = nn.utils.clip_grad_norm_(self._matcher.parameters(), 1.0)
            self._muon.step()
            self._adam.step()
            figures.append(torch.stack((loss.detach(), named_share(logits.detach(), pixels), norm)))
        means = torch.stack(figures).mean(0).tolist()
        return dict(zip(("loss/matching", "named", "gradient"), means, strict=True)) | {"learning_rate": rate}
