_base_ = [
    "../_base_/models/pcl_vgg16.py",
    "../_base_/datasets/any.py",
    "../_base_/schedules/sgd_oicr_60k.py",
    "../_base_/default_runtime.py",
]

data_root = "data/DIOR"
