# FGSIM + TAF as an mmdet user would set it up: float32, PyTorch's own layers, memory format and
# optimiser, and torchvision's RoIPool on the CPU or mmcv's on CUDA.
_base_ = "../configs/wsod/fgsim_taf_dior.py"

custom_imports = dict(imports=["speed_rows.stock_pool"])
model = dict(bfloat16=False, fast_layers=False, roi_head=dict(roi_extractor=dict(type="StockPool")))
optim_wrapper = dict(optimizer=dict(foreach=None))  # PyTorch chooses, and nothing is fused
