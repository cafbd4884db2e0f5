//! The tests of sqlx's errors, on 0.8.

#[path = "../classify/databases.rs"]
mod databases;
#[path = "../classify/tables.rs"]
mod tables;
