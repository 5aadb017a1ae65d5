"""A simulation of glibc's dynamic loader. It predicts what dlopen would do, and loads nothing."""
