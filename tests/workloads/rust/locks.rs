//! Rust's locks, and the waits that look like them. The first word is the scene:
//!
//!   convoy    one slow holder, and fast ones that mostly pass the lock on
//!   brief     its healthy twin: nobody holds the lock for long
//!   stuck     the holder sleeps on, beside decoys that once held the lock or know its address
//!   leaked    the same, but the guard was forgotten, so that no thread holds the lock
//!   crossed   two threads take two locks in opposite orders, while the main thread joins them
//!   receiver  healthy workers that share a channel's receiver behind a Mutex
//!   idle      threads that wait for work in every usual way
//!   once      threads wait for an initialiser that sleeps on
//!
//! The others choose the lock, which is otherwise std's Mutex:
//!
//!   parking   parking_lot's
//!   writer    a RwLock that the holder writes, and the others read
//!   reader    a RwLock that the holder reads, and the others write
//!   static    std's Mutex in a static variable
//!
//! With `awake`, the main thread of `crossed` does not join. With `held`, a worker of `receiver`
//! keeps the guard through its job, and with `empty`, no job comes.
mod workload;

use std::sync::{mpsc, Arc, Condvar, Mutex, Once, RwLock};
use std::thread;
use workload::*;

static INDEX: Mutex<u64> = Mutex::new(0);
static SETUP: Once = Once::new();

#[derive(Default)]
struct Locks {
    kind: Kind,
    mutex: Mutex<u64>,
    rwlock: RwLock<u64>,
    parking_mutex: parking_lot::Mutex<u64>,
    parking_rwlock: parking_lot::RwLock<u64>,
}

#[derive(Clone, Copy, Default)]
enum Kind {
    #[default]
    Mutex,
    Static,
    Read(bool),
    ParkingMutex,
    ParkingRead(bool),
}

/// Runs `$body` with the lock, taken as the holder does or as the others do.
macro_rules! holding {
    ($locks:expr, $is_holder:expr, |$guard:ident| $body:expr) => {
        match $locks.kind {
            Kind::Mutex => holding!($locks.mutex.lock().unwrap() => $guard, $body),
            Kind::Static => holding!(INDEX.lock().unwrap() => $guard, $body),
            Kind::Read(by_holder) if by_holder == $is_holder => {
                holding!($locks.rwlock.read().unwrap() => $guard, $body)
            }
            Kind::Read(_) => holding!($locks.rwlock.write().unwrap() => $guard, $body),
            Kind::ParkingMutex => holding!($locks.parking_mutex.lock() => $guard, $body),
            Kind::ParkingRead(by_holder) if by_holder == $is_holder => {
                holding!($locks.parking_rwlock.read() => $guard, $body)
            }
            Kind::ParkingRead(_) => holding!($locks.parking_rwlock.write() => $guard, $body),
        }
    };
    ($lock:expr => $guard:ident, $body:expr) => {{
        let $guard = $lock;
        $body
    }};
}

fn new_locks() -> Arc<Locks> {
    let is_rwlock = has_word("reader") || has_word("writer");
    let kind = match (has_word("parking"), is_rwlock) {
        (false, false) if has_word("static") => Kind::Static,
        (false, false) => Kind::Mutex,
        (false, true) => Kind::Read(has_word("reader")),
        (true, false) => Kind::ParkingMutex,
        (true, true) => Kind::ParkingRead(has_word("reader")),
    };

    Arc::new(Locks { kind, ..Default::default() })
}

#[inline(never)]
fn rebuild_index(locks: &Locks, millis: u64) {
    let asked_at = now();

    holding!(locks, true, |_guard| {
        let acquired_at = now();

        sleep_ms(millis);
        record_turn(true, asked_at, acquired_at)
    });
    sleep_ms(10)
}

#[inline(never)]
fn look_up(locks: &Locks) {
    let asked_at = now();

    holding!(locks, false, |_guard| record_turn(false, asked_at, now()));
    sleep_ms(5)
}

fn convoy(slow_millis: u64) {
    let locks = new_locks();

    start();

    let threads = ["slow", "fast-1", "fast-2", "fast-3"].map(|name| {
        let locks = locks.clone();

        spawn(name, move || {
            while running() {
                if name == "slow" {
                    rebuild_index(&locks, slow_millis)
                } else {
                    look_up(&locks)
                }
            }
        })
    });

    for thread in threads {
        thread.join().unwrap()
    }
    print_turns()
}

/// It has had the lock, and will take it again.
#[inline(never)]
fn visit_daily(locks: &Locks) {
    loop {
        holding!(locks, false, |_guard| now());
        sleep_ms(86_400_000)
    }
}

#[inline(never)]
fn remember_address(locks: &Locks) {
    let addresses = [
        &locks.mutex as *const _ as usize,
        &locks.rwlock as *const _ as usize,
        &locks.parking_mutex as *const _ as usize,
        &locks.parking_rwlock as *const _ as usize,
        &INDEX as *const _ as usize,
    ];

    loop {
        unsafe { std::ptr::read_volatile(&addresses) };
        thread::park()
    }
}

fn stuck(is_leaked: bool) {
    let locks = new_locks();
    let start_on = |name, body: fn(&Locks)| {
        let locks = locks.clone();

        spawn(name, move || body(&locks));
        sleep_ms(50)
    };

    start_on("earlier", visit_daily);
    start_on("knows", remember_address);
    if is_leaked {
        holding!(locks, true, |guard| std::mem::forget(guard))
    } else {
        start_on("keeper", |locks| rebuild_index(locks, 86_400_000))
    }
    start_on("waiter-1", look_up);
    start_on("waiter-2", look_up);
    announce_hang();
    wait_for_end()
}

#[inline(never)]
fn transfer(from: &Locks, to: &Locks) {
    holding!(from, true, |_from| {
        sleep_ms(150);
        holding!(to, false, |_to| now())
    });
}

fn crossed() {
    let (left, right) = (new_locks(), new_locks());
    let threads = [("forth", left.clone(), right.clone()), ("back", right, left)]
        .map(|(name, from, to)| spawn(name, move || transfer(&from, &to)));

    announce_hang();
    if has_word("awake") {
        return wait_for_end();
    }
    for thread in threads {
        thread.join().unwrap()
    }
}

#[inline(never)]
fn run_job(millis: u64) {
    sleep_ms(millis);
    // Keeps the sleep from becoming a jump, which would drop this frame.
    now();
}

fn receiver(is_held: bool, has_jobs: bool) {
    let (jobs, inbox) = mpsc::channel();
    let inbox = Arc::new(Mutex::new(inbox));

    for number in 0..4 {
        let inbox = inbox.clone();

        spawn(&format!("worker-{number}"), move || loop {
            let guard = inbox.lock().unwrap();
            let job = guard.recv().unwrap_or_else(|_| std::process::exit(0));

            if !is_held {
                drop(guard)
            }
            run_job(job)
        });
    }
    announce_hang();
    while running() {
        if has_jobs {
            jobs.send(if is_held { 150 } else { 20 }).unwrap()
        }
        sleep_ms(100)
    }
}

fn idle() {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (_sender, inbox) = mpsc::channel::<()>();
    // After two notifications, its futex has the value of a Mutex that has waiters.
    let notified = Arc::new((Mutex::new(()), Condvar::new()));
    let parking = Arc::new((parking_lot::Mutex::new(()), parking_lot::Condvar::new()));

    notified.1.notify_one();
    notified.1.notify_one();
    spawn("channel", move || inbox.recv().unwrap_or(()));
    spawn("parked", || loop {
        thread::park()
    });
    for is_woken in [false, true] {
        let (std, parking) = (notified.clone(), parking.clone());
        let std = if is_woken { std } else { Arc::default() };
        let parking = if is_woken { parking } else { Arc::default() };

        spawn("condvar", move || {
            drop(std.1.wait_while(std.0.lock().unwrap(), |_| true))
        });
        spawn("parking", move || loop {
            parking.1.wait(&mut parking.0.lock())
        });
    }
    announce_hang();
    while running() {
        sleep_ms(1500);
        pool.install(|| notified.1.notify_all());
        parking.1.notify_all();
    }
}

fn once() {
    for name in ["keeper", "waiter-1", "waiter-2"] {
        spawn(name, || SETUP.call_once(|| run_job(86_400_000)));
        sleep_ms(50)
    }
    announce_hang();
    wait_for_end()
}

fn wait_for_end() {
    while running() {
        sleep_ms(500)
    }
}

fn main() {
    init("convoy brief stuck leaked crossed receiver idle once parking writer reader static awake \
          held empty");
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "convoy" => convoy(150),
        "brief" => convoy(0),
        "stuck" => stuck(false),
        "leaked" => stuck(true),
        "crossed" => crossed(),
        "receiver" => receiver(has_word("held"), !has_word("empty")),
        "once" => once(),
        _ => idle(),
    }
}
