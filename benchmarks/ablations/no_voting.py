_base_ = "../../configs/wsod/default.py"

model = dict(test_cfg=dict(vote_iou_thr=None))
