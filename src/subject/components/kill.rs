//! Killing one component in the middle of its work, and starting it again as a kubelet would.

use std::{net::Ipv4Addr, sync::Arc};

use super::{Components, Running};
use crate::{
    record::{Abort, Change, Role},
    subject::built_in::BuiltIn,
    sys::http::Server,
};

impl Components {
    pub(super) fn kill(self: Arc<Self>, name: &str) {
        let Some(role) = self.subject.role_of(name) else { return };
        let running = self.running.lock().get(&role).cloned();
        match (role, running) {
            (_, Some(Running::Programs(mut supervisors))) => {
                for supervisor in supervisors.iter_mut().filter(|it| it.name() == name) {
                    *supervisor = supervisor.kill_and_restart(&self.site);
                }
                self.running.lock().insert(role, Running::Programs(supervisors));
                if role == Role::Autoscaler {
                    let args = self.autoscaler.lock().as_ref().map(|it| it.args.clone());
                    self.site.context.record.push(Change::Autoscaler(args));
                }
            }
            (Role::Autoscaler, Some(Running::BuiltIn(_))) => _ = self.restart_autoscaler(),
            (Role::Operator, Some(Running::BuiltIn(operator))) => self.restart_operator(operator),
            // The built-in pipeline writes nothing, so no write of it is ever the last.
            (Role::Metrics, _) | (_, None) => {}
        }
    }

    fn restart_operator(self: Arc<Self>, old: BuiltIn) {
        let context = self.site.context.clone();
        let busy = context.clock.actor("the operator's restart");
        context.tasks.spawn(async move {
            old.end().await;
            let port = self.webhook_port.lock().as_ref().map(|port| port.number);
            let server = match port {
                Some(port) => Server::bind_to((Ipv4Addr::LOCALHOST, port).into()).await.map(Some),
                None => Ok(None),
            };
            match server {
                Ok(server) => self.set_built_in(
                    Role::Operator,
                    BuiltIn::operator(&self.site, &self.subject, server),
                ),
                Err(error) => context.record.abort(Abort::harness(error)),
            }
            drop(busy);
        });
    }
}
