"""The folder that `nnUNet_extTrainer` names. nnU-Net imports each file here by itself, so imports are absolute."""
