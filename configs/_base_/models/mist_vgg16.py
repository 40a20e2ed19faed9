# For Concrete DropBlock, set model.roi_head.drop_block to dict(type="ConcreteDropBlock").
_base_ = "./oicr_regression_vgg16.py"

model = dict(train_cfg=dict(assigner=dict(type="MISTAssigner", q=0.15, iou_thr=0.2)))
