"""Our SAM 2 proposals against those of transformers on 16×16 points: time and recall."""

import argparse
import time

import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from mmwsod.evaluation import Truth
from mmwsod.pictures import read_picture, resize_picture
from mmwsod.proposals import SAM2
from mmwsod.proposals.sam.masks import mask_proposals
from mmwsod.records import read_collection


class Stock:
    """Sees the picture at the same size as ours, and its masks become boxes in the same way."""

    def __init__(self, pretrained: str, side: int) -> None:
        config, self.side = Sam2Config.from_pretrained(pretrained), side
        config.prompt_encoder_config.image_size = side  # type: ignore[union-attr]
        sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
        config.vision_config.backbone_feature_sizes = sizes  # type: ignore[union-attr]
        self.model = Sam2Model.from_pretrained(pretrained, config=config).eval()

    def boxes(self, picture: np.ndarray) -> np.ndarray:
        pixels = resize_picture(picture, (self.side, self.side)) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        maps = self.model.get_image_embeddings(torch.tensor(pixels).permute(2, 0, 1)[None].float())
        steps, cells, found = (torch.arange(16) + 0.5) * self.side / 16, self.side // 4, []
        for points in torch.cartesian_prod(steps, steps).split(4):
            out = self.model(image_embeddings=maps, input_points=points[None, :, None])
            masks, ious = out.pred_masks[0].numpy(), out.iou_scores[0].numpy()
            found.append(mask_proposals(masks, ious, np.zeros((len(points), 2)), (cells, cells)))
        return np.concatenate(found)["bboxes"] * np.tile(picture.shape[1::-1], 2) / cells


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a data set of square tiles with boxes")
    parser.add_argument("--pictures", type=int, default=20)
    args = parser.parse_args()
    torch.set_num_threads(1)
    collection, ours = read_collection(args.data), SAM2()
    records = collection.training[:: max(1, len(collection.training) // args.pictures)]
    pictures = [read_picture(str(record.path)) for record in records[: args.pictures]]
    stock = Stock(ours.pretrained, ours.input_shape(*pictures[0].shape[:2])[0])
    ours.network()

    print("| | core-seconds a tile | recall at 0.5 | at 0.7 |\n|---|--:|--:|--:|")
    for name, find in dict(
        transformers=stock.boxes, ours=lambda p: ours.generate(p)["bboxes"]
    ).items():
        start = time.process_time()
        found = [find(picture) for picture in pictures]
        seconds = (time.process_time() - start) / len(pictures)
        truths = [Truth.of(record, collection.classes) for record in records]
        best = np.concatenate(
            [t.overlaps(b).max(axis=0)[~t.difficult] for t, b in zip(truths, found, strict=False)]
        )
        print(f"| {name} | {seconds:.2f} | {(best > 0.5).mean():.3f} | {(best > 0.7).mean():.3f} |")


if __name__ == "__main__":
    main()
