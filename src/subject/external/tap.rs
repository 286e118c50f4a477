//! A relay to the API server, which shows whether a program talks to it.
//!
//! TLS passes through unopened.

use std::{io, net::Ipv4Addr, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

pub struct Tap {
    pub port: u16,
    /// The bytes that the program has sent.
    pub sent: watch::Receiver<usize>,
    _relay: AbortOnDropHandle<()>,
}

impl Tap {
    pub async fn start(api_port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (port, (count, sent)) = (listener.local_addr()?.port(), watch::channel(0));
        let relay = tokio::spawn(async move {
            let (count, mut connections) = (Arc::new(count), JoinSet::new());
            while let Ok((program, _)) = listener.accept().await {
                connections.spawn(relay(program, api_port, count.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { port, sent, _relay: AbortOnDropHandle::new(relay) })
    }
}

async fn relay(
    mut program: TcpStream,
    api_port: u16,
    count: Arc<watch::Sender<usize>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, api_port)).await?;
    program.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_program, mut to_program), (mut from_server, mut to_server)) =
        (program.split(), server.split());
    let requests = async {
        let mut buffer = vec![0; 16 << 10];
        while let length @ 1.. = from_program.read(&mut buffer).await? {
            count.send_modify(|count| *count += length);
            to_server.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        result = requests => result,
        result = tokio::io::copy(&mut from_server, &mut to_program) => result.map(drop),
    }
}
