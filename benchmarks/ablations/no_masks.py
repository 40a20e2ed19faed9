_base_ = "../../configs/wsod/default.py"

custom_imports = dict(imports=["ablation_parts"])
model = dict(roi_head=dict(roi_extractor=dict(type="BoxRingExtractor")))
