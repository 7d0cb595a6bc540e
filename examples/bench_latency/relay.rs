//! The least that a process with spikeloop's threads can do: one reads each block, a second passes
//! it on untouched, and a third publishes a message if the block is one that was asked for.

use anyhow::{Result, anyhow};
use std::io::Read;
use std::net::TcpStream;
use std::sync::mpsc::channel;

/// A block begins with its number and the size of the reply wanted, in place of RHX's first 8 bytes.
pub fn label(block: &mut [u8], number: u32, reply_bytes: u32) {
    block[..8].copy_from_slice(bytemuck::bytes_of(&[number, reply_bytes]));
}

pub fn number_in(reply: &[u8]) -> usize {
    bytemuck::pod_read_unaligned::<u32>(&reply[..4]) as usize
}

pub fn run(address: &str, block_bytes: usize) -> Result<()> {
    let publisher = zmq::Context::new().socket(zmq::PUB)?;
    publisher.bind("tcp://127.0.0.1:*")?;
    eprintln!("Publishing: {}", publisher.get_last_endpoint()?.map_err(|_| anyhow!("no endpoint"))?);
    let mut socket = TcpStream::connect(address)?;
    let ((to_second, second), (to_third, third)) = (channel::<Vec<u8>>(), channel::<Vec<u8>>());
    let (give_back, spare) = channel();
    std::thread::spawn(move || second.iter().try_for_each(|block| to_third.send(block)));
    std::thread::spawn(move || {
        third.iter().try_for_each(|block| {
            let reply_bytes = number_in(&block[4..]);
            if reply_bytes > 0 {
                publisher.send_multipart([b"presentation", &block[..reply_bytes]], 0)?;
            }
            anyhow::Ok(give_back.send(block)?)
        })
    });
    loop {
        let mut block = spare.try_recv().unwrap_or_else(|_| vec![0; block_bytes]);
        socket.read_exact(&mut block)?;
        to_second.send(block)?;
    }
}
