# The price per hour of each value of the label node.kubernetes.io/instance-type.
standard-4: 0.192
