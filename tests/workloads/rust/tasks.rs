//! A Tokio server with its own clients. One request in a while is slow, in the way that a word says:
//!
//!   sleeps     in a blocking sleep
//!   computes   in a long computation
//!   receives   in a blocking receive from a channel
//!   hangs      in a blocking sleep that does not end
//!   condvar    on a condition variable that nobody notifies
//!
//! The healthy twins:
//!
//!   offloads   it sleeps in spawn_blocking
//!   in_place   it sleeps in block_in_place
//!   yields     it computes, and yields every few milliseconds
//!   awaits     it awaits a timer
//!
//! With `single`, the runtime has only the main thread.
mod workload;

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::sync::{mpsc, Condvar, Mutex};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::{runtime, task, time};
use workload::*;

const SLOW_MILLIS: u64 = 300;
const QUICK: u8 = 0;
const SLOW: u8 = 1;

#[inline(never)]
fn render_page(way: &str) {
    match way {
        "computes" => compute_ms(SLOW_MILLIS),
        "receives" => {
            let (_sender, replies) = mpsc::channel::<()>();

            replies.recv_timeout(Duration::from_millis(SLOW_MILLIS)).unwrap_or(())
        }
        "hangs" => sleep_ms(86_400_000),
        "condvar" => drop(Condvar::new().wait_while(Mutex::new(()).lock().unwrap(), |_| true)),
        _ => sleep_ms(SLOW_MILLIS),
    }
    now();
}

async fn handle_slowly(way: &'static str) {
    match way {
        "offloads" => task::spawn_blocking(move || render_page(way)).await.unwrap(),
        "in_place" => task::block_in_place(|| render_page(way)),
        "awaits" => time::sleep(Duration::from_millis(SLOW_MILLIS)).await,
        "yields" => {
            for _ in 0..SLOW_MILLIS / 5 {
                compute_ms(5);
                task::yield_now().await
            }
        }
        _ => render_page(way),
    }
}

async fn serve(client: TcpStream, way: &'static str) {
    let mut request = [QUICK];

    while client.readable().await.is_ok() {
        match client.try_read(&mut request) {
            Ok(0) => return,
            Ok(_) if request == [SLOW] => handle_slowly(way).await,
            Ok(_) => (),
            Err(_) => continue,
        }
        client.writable().await.unwrap();
        client.try_write(&request).unwrap();
    }
}

fn keep_asking(server: SocketAddr, request: u8, pause_millis: u64) {
    let mut connection = std::net::TcpStream::connect(server).unwrap();

    while connection.write(&[request]).is_ok() && connection.read(&mut [0]).is_ok() {
        sleep_ms(pause_millis)
    }
}

/// The clients are in a process of their own, whose waits are then not the server's.
fn start_clients(server: SocketAddr) -> std::process::Child {
    std::process::Command::new(std::env::current_exe().unwrap())
        .env("SERVER", server.to_string())
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap()
}

fn run_clients(server: SocketAddr) {
    spawn("slow", move || keep_asking(server, SLOW, 400));
    for _ in 0..3 {
        spawn("quick", move || keep_asking(server, QUICK, 10));
    }
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

fn main() {
    if let Ok(server) = std::env::var("SERVER") {
        return run_clients(server.parse().unwrap());
    }
    init("sleeps computes receives hangs condvar offloads in_place yields awaits single");

    let way: &str = Box::leak(std::env::args().nth(1).unwrap_or_default().into_boxed_str());
    let mut builder = match has_word("single") {
        true => runtime::Builder::new_current_thread(),
        false => runtime::Builder::new_multi_thread(),
    };

    builder.worker_threads(3).enable_all().build().unwrap().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let _clients = start_clients(listener.local_addr().unwrap());

        start();
        while running() {
            if let Ok(accepted) = time::timeout(Duration::from_secs(1), listener.accept()).await {
                tokio::spawn(serve(accepted.unwrap().0, way));
            }
        }
        std::process::exit(0)
    })
}
