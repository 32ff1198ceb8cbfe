"""The learned policies against their hand-written rivals, and the environments' speed."""
