//! HTTP servers and clients, on loopback unless they are told otherwise.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use axum::{Extension, Router};
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use hyper::server::conn::{http1, http2};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use rustls::{ServerConfig, crypto::CryptoProvider, pki_types::CertificateDer};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::time::timeouts::HTTP_REQUEST;

/// An extension of each request whose client has proved that this certificate is its own.
#[derive(Clone)]
pub struct ClientCertificate(pub CertificateDer<'static>);

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Server {
    /// Takes a free port on loopback.
    pub async fn bind() -> io::Result<Self> {
        Self::bind_to((Ipv4Addr::LOCALHOST, 0).into()).await
    }

    pub async fn bind_to(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// Serves every connection within this one future. Dropping it thus closes them all, and a
    /// handler's panic reaches whoever runs it.
    pub async fn serve(
        self,
        routes: Router,
        tls: Option<Arc<ServerConfig>>,
    ) -> io::Result<Infallible> {
        self.accept(move |stream| converse(stream, routes.clone(), tls.clone())).await
    }

    /// Without TLS, as gRPC clients expect on loopback.
    pub async fn serve_http2(self, routes: Router) -> io::Result<Infallible> {
        self.accept(move |stream| {
            let service = TowerToHyperService::new(routes.clone());
            http2::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .map(drop)
        })
        .await
    }

    /// Passes each connection on, whatever it speaks.
    pub async fn forward_to(self, address: SocketAddr) -> io::Result<Infallible> {
        self.accept(move |mut stream| async move {
            if let Ok(mut onward) = TcpStream::connect(address).await {
                _ = onward.set_nodelay(true);
                _ = tokio::io::copy_bidirectional(&mut stream, &mut onward).await;
            }
        })
        .await
    }

    async fn accept<F: Future<Output = ()>>(
        self,
        converse: impl Fn(TcpStream) -> F,
    ) -> io::Result<Infallible> {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        _ = stream.set_nodelay(true);
                        connections.push(converse(stream));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return Err(error),
                },
                Some(()) = connections.next() => {}
            }
        }
    }
}

/// A connection that breaks is the client's problem.
async fn converse(stream: TcpStream, routes: Router, tls: Option<Arc<ServerConfig>>) {
    let http = http1::Builder::new();
    let Some(tls) = tls else {
        _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
        return;
    };
    let Ok(stream) = TlsAcceptor::from(tls).accept(stream).await else { return };
    let routes = match stream.get_ref().1.peer_certificates().and_then(<[_]>::first) {
        Some(certificate) => routes.layer(Extension(ClientCertificate(certificate.clone()))),
        None => routes,
    };
    _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

/// Selects the one TLS implementation that is compiled in. Call it before making any client.
pub fn install_tls() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "post-quantum TLS does nothing for loopback and pinned downloads"
    )]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.clone().install_default();
    Arc::new(provider)
}

/// A client that uses no proxy, follows no redirect and trusts only `authority` (DER), if any.
pub fn local_client(authority: Option<&[u8]>) -> reqwest::Result<reqwest::Client> {
    local_client_builder(authority)?.timeout(HTTP_REQUEST).build()
}

pub fn local_client_builder(authority: Option<&[u8]>) -> reqwest::Result<reqwest::ClientBuilder> {
    install_tls();
    let trusted = authority.map(reqwest::Certificate::from_der).transpose()?;
    Ok(reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only(trusted))
}
