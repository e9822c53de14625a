"""Run by WSInfer's own Python: NETWORK FOLDER OVERLAP SETTING... It prints JSON last."""

import json
import sys
import tempfile
import time
from pathlib import Path

import timm
import torch
from wsinfer import wsi
from wsinfer.modellib.models import LocalModelTorchScript
from wsinfer.modellib.run_inference import run_inference
from wsinfer.patchlib import segment_and_patch_directory_of_slides
from wsinfer_zoo.client import ModelConfiguration, TransformConfigurationItem

# The architecture, a patch's pixels, microns per pixel, and the pixels that the network takes.
NETWORKS = {
    "paper": ("tf_efficientnetv2_b2", 512, 0.5, 512),
    "breast": ("resnet34", 350, 0.25, 224),
}


def main(name: str, folder: str, overlap: str, *settings: str) -> None:
    architecture, pixels, mpp, resized = NETWORKS[name]
    steps = {
        "Resize": {"size": resized},
        "ToTensor": None,
        "Normalize": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
    }
    transform = [TransformConfigurationItem(*step) for step in steps.items()]
    config = ModelConfiguration(architecture, 2, ["low", "high"], pixels, mpp, transform)
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        network = timm.create_model(architecture, num_classes=2, scriptable=True)
        # As for ERLens's copy: otherwise activations shrink to denormals, which are slow.
        with torch.no_grad():
            for _ in range(30):
                network(torch.randn(2, 3, 128, 128))
        torch.jit.script(network.eval()).save(f"{scratch}/model.pt")
        model = LocalModelTorchScript(config, f"{scratch}/model.pt")
        for setting in settings:
            batch, workers, speedup, reader = setting.split(",")
            wsi.set_backend(reader)
            out, started = Path(scratch, setting), time.perf_counter()
            segment_and_patch_directory_of_slides(folder, out, pixels, mpp, overlap=float(overlap))
            run_inference(folder, out, model, int(batch), int(workers), speedup == "speedup")
            seconds = time.perf_counter() - started
            (table,) = out.glob("model-outputs-csv/*.csv")
            runs[setting] = (seconds, len(table.read_text().splitlines()) - 1)
    print(f"\n{json.dumps(runs)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
