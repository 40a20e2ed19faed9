_base_ = [
    "../_base_/models/csc_vgg16.py",
    "../_base_/datasets/any.py",
    "../_base_/schedules/sgd_oicr_30k.py",
    "../_base_/default_runtime.py",
]

data_root = "data/NWPU_VHR-10.v2"
