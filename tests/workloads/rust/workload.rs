//! What tests/workloads/workload.h and ledger.h give every workload.
#![allow(dead_code)]

use std::ffi::CString;
use std::os::raw::{c_char, c_int};
use std::thread::{self, JoinHandle};
use std::time::Duration;

mod c {
    use super::{c_char, c_int};

    extern "C" {
        pub fn workload_init(argc: c_int, argv: *const *const c_char, words: *const c_char);
        pub fn workload_start();
        pub fn workload_running() -> bool;
        pub fn now() -> f64;
        pub fn thread_cpu_seconds() -> f64;
        pub fn ledger_record(is_slow: c_int, asked_at: f64, acquired_at: f64);
        pub fn ledger_print(lock: usize);
    }
}

fn leak(text: String) -> *const c_char {
    CString::new(text).unwrap().into_raw()
}

pub fn init(words: &str) {
    let mut argv: Vec<_> = std::env::args().map(leak).collect();
    let argc = argv.len() as c_int;

    argv.push(std::ptr::null());
    unsafe { c::workload_init(argc, argv.leak().as_ptr(), leak(words.into())) }
}

pub fn has_word(word: &str) -> bool {
    std::env::args().any(|argument| argument == word)
}

pub fn start() {
    unsafe { c::workload_start() }
}

/// Lets the threads block, and prints the ready line and the truth.
pub fn announce_hang() {
    sleep_ms(300);
    start();
    println!("{{\"blocked_at\": {}}}", now());
}

pub fn running() -> bool {
    unsafe { c::workload_running() }
}

pub fn now() -> f64 {
    unsafe { c::now() }
}

pub fn record_turn(is_slow: bool, asked_at: f64, acquired_at: f64) {
    unsafe { c::ledger_record(is_slow.into(), asked_at, acquired_at) }
}

pub fn print_turns() {
    unsafe { c::ledger_print(0) }
}

#[inline(always)]
pub fn sleep_ms(millis: u64) {
    thread::sleep(Duration::from_millis(millis))
}

/// Uses that much CPU time, however long it takes to get it.
#[inline(always)]
pub fn compute_ms(millis: u64) {
    let end = unsafe { c::thread_cpu_seconds() } + millis as f64 / 1000.0;

    while unsafe { c::thread_cpu_seconds() } < end {
        (0..10_000).for_each(|_| std::hint::spin_loop())
    }
}

#[inline(always)]
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new().name(name.into()).spawn(body).unwrap()
}
