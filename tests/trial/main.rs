//! Trials: the closed loop, the verdict, the comparison and the guard.

mod command;
mod comparison;
mod controllers;
mod findings;
mod loops;
mod reported;
mod rig;
