//! The built binary, tested from outside against real servers on loopback.

mod bench;
mod cameras;
mod check;
mod clips;
mod compatibility;
mod delivery;
mod discover;
mod doctor;
mod environment;
mod examples;
mod fleet;
mod history;
mod install;
mod model;
mod oclrules;
mod replay;
mod rules;
mod service;
mod stereo;
mod support;
mod web;
