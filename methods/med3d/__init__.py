"""The Med3D ResNet-18 (Chen, Ma and Zheng 2019) and its pretrained weights."""
