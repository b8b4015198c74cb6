//! kube-scheduler's recorded answers.
