name: glrt
