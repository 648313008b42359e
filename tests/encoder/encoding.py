"""The encoder's files and the whole images for a `Builder`, from a dataset's first shard of pixels."""

import numpy as np

from cxr_curriculum.data.imaging.pixels import PixelStore
from cxr_curriculum.data.imaging.shards import write_crops
from cxr_curriculum.encoder.features import ImageEncoder, open_encoder
from cxr_curriculum.encoder.interface import encoder_class, load_backbone, save_backbone
from cxr_curriculum.plan.images import encoder_kind
from cxr_curriculum.storage import read_table
from tests.building import DATA, WORK


def encode_dataset(config):
    whole, backbone = DATA / "pixels/whole.arrow", WORK / "encoder/backbone.safetensors"
    write_crops(read_table(DATA / "images.parquet")["image_id"], [DATA / "pixels/shard-000.parquet"], whole, None)
    encoder = encoder_class(encoder_kind(config, config.encoder).path).load(config.encoder.weights)
    save_backbone(encoder.at_size(config.images.size), backbone)
    images = [store[row] for store in [PixelStore(whole)] for row in range(len(store))]
    arrays = dict(zip(("embeddings", "regions"), open_encoder(backbone)(images), strict=True))
    arrays["grids"] = open_encoder(backbone, grid_stage=2)(images).regions
    arrays["maps"] = ImageEncoder(load_backbone(backbone), stages=3)(images).regions
    for name, array in arrays.items():
        np.save(backbone.with_name(f"{name}.npy"), array)
