# DVC needs a file behind every input. In params.yaml and dvc.yaml, this one stands for none.
