//! A TCP relay that keeps all that passes through it, as somebody on the network could.
#![allow(
    dead_code,
    reason = "the tests of the library and of the binary each use a part"
)]

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    /// Each direction of each connection.
    recordings: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Relay {
    /// Listens on a free port of `host`, and connects to `port` of the same.
    pub fn start(host: &str, port: u16) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let relay = Self {
            address: listener.local_addr().unwrap(),
            recordings: Arc::default(),
        };
        let (target, recordings) = ((relay.address.ip(), port), relay.recordings.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(target) else {
                    continue;
                };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let [from, to] = [from, to].map(|end| end.try_clone().unwrap());
                    let recordings = recordings.clone();
                    thread::spawn(move || pass_on(from, to, &recordings));
                }
            }
        });
        relay
    }

    /// How often these bytes have passed, in either direction.
    pub fn count(&self, bytes: impl AsRef<[u8]>) -> usize {
        let (bytes, recordings) = (bytes.as_ref(), self.recordings.lock().unwrap());
        let windows = recordings.iter().flat_map(|it| it.windows(bytes.len()));
        windows.filter(|window| *window == bytes).count()
    }

    pub fn total_bytes(&self) -> usize {
        self.recordings.lock().unwrap().iter().map(Vec::len).sum()
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, recordings: &Mutex<Vec<Vec<u8>>>) {
    let index = {
        let mut recordings = recordings.lock().unwrap();
        recordings.push(Vec::new());
        recordings.len() - 1
    };
    let mut piece = [0; 1 << 14];
    while let Ok(length @ 1..) = from.read(&mut piece) {
        recordings.lock().unwrap()[index].extend(&piece[..length]);
        if to.write_all(&piece[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
