//! The rules of the loop, through the attribute and through `Retrier`.

mod backoff;
mod classes;
mod keys;
mod model;
mod repair;
mod retrier;
mod run;
mod script;
mod upstream;
