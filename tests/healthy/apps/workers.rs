//! A web server whose workers share one receiver behind a mutex. It prints its URL.
//!
//! One idle worker holds the mutex while it waits for a connection. The rest wait for the mutex.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

const WORKERS: usize = 8;
const REPLY_TIME: Duration = Duration::from_millis(5);

fn serve(mut stream: &TcpStream) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    // As if for another service's reply.
    thread::sleep(REPLY_TIME);
    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 3\r\n\r\nok\n")
}

fn work(connections: &Mutex<Receiver<TcpStream>>) {
    loop {
        let stream = connections.lock().unwrap().recv().unwrap();
        if let Err(error) = serve(&stream) {
            eprintln!("{error}");
        }
    }
}

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (sender, receiver) = mpsc::channel();
    let receiver = Arc::new(Mutex::new(receiver));

    for number in 0..WORKERS {
        let receiver = Arc::clone(&receiver);
        thread::Builder::new()
            .name(format!("worker {number}"))
            .spawn(move || work(&receiver))?;
    }
    println!("ready http://{}", listener.local_addr()?);
    for stream in listener.incoming() {
        sender.send(stream?).unwrap();
    }
    Ok(())
}
