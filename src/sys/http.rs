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
use rustls::{
    ClientConfig, NamedGroup, RootCertStore, ServerConfig, crypto::CryptoProvider,
    pki_types::CertificateDer,
};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::time::timeouts::HTTP_REQUEST;

/// The TLS certificate with which a client has authenticated, attached to each of its requests as
/// an extension.
#[derive(Clone)]
pub struct ClientCertificate(pub CertificateDer<'static>);

/// A bound TCP listener that is ready to serve HTTP or to forward connections.
pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Server {
    /// Binds a free port on loopback.
    pub async fn bind() -> io::Result<Self> {
        Self::bind_to((Ipv4Addr::LOCALHOST, 0).into()).await
    }

    pub async fn bind_to(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// Serves HTTP/1, with all connections inside this one future. Dropping the future thus closes
    /// them all, and a handler's panic reaches whoever polls it.
    pub async fn serve(
        self,
        routes: Router,
        tls: Option<Arc<ServerConfig>>,
    ) -> io::Result<Infallible> {
        self.accept(move |stream| handle_connection(stream, routes.clone(), tls.clone())).await
    }

    /// Serves HTTP/2 without TLS, as gRPC clients expect on loopback.
    pub async fn serve_http2(self, routes: Router) -> io::Result<Infallible> {
        self.accept(move |stream| {
            let service = TowerToHyperService::new(routes.clone());
            http2::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .map(drop)
        })
        .await
    }

    /// Forwards each TCP connection to `address`, whatever its protocol.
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
        handle_connection: impl Fn(TcpStream) -> F,
    ) -> io::Result<Infallible> {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        _ = stream.set_nodelay(true);
                        connections.push(handle_connection(stream));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return Err(error),
                },
                Some(()) = connections.next() => {}
            }
        }
    }
}

/// Serves HTTP/1 on one connection. A broken connection is ignored, and left to the client to
/// report.
async fn handle_connection(stream: TcpStream, routes: Router, tls: Option<Arc<ServerConfig>>) {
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
pub fn install_tls() {
    _ = ring_provider().install_default();
}

fn ring_provider() -> CryptoProvider {
    #[expect(
        deprecated,
        reason = "post-quantum TLS does nothing for loopback and pinned downloads"
    )]
    rustls::crypto::ring::default_provider()
}

/// The cryptography for our own servers and for a local control plane. It lacks the P-384 key
/// exchange, which Kubernetes' programs pick if they can, and which takes both sides up to a tenth
/// of their CPU time, since each watch is a new connection.
pub fn local_crypto() -> Arc<CryptoProvider> {
    let mut provider = ring_provider();
    provider.kx_groups.retain(|group| group.name() != NamedGroup::secp384r1);
    Arc::new(provider)
}

/// A client's TLS settings that use [`local_crypto`], and trust only `authority` (DER), if any.
pub fn local_client_tls(authority: Option<&[u8]>) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authority.map(CertificateDer::from));
    let config =
        ClientConfig::builder_with_provider(local_crypto()).with_safe_default_protocol_versions();
    config
        .expect("ring has the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

/// A client that uses no proxy, follows no redirect and trusts only `authority` (DER), if any.
pub fn local_client(authority: Option<&[u8]>) -> reqwest::Result<reqwest::Client> {
    let builder =
        local_client_builder(None)?.tls_backend_preconfigured(local_client_tls(authority));
    builder.timeout(HTTP_REQUEST).build()
}

/// Returns a builder with the settings of [`local_client`], but with no timeout.
pub fn local_client_builder(authority: Option<&[u8]>) -> reqwest::Result<reqwest::ClientBuilder> {
    install_tls();
    let trusted = authority.map(reqwest::Certificate::from_der).transpose()?;
    Ok(reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only(trusted))
}
