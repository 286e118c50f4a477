//! A built-in component that never acts, for the test that it passes no scenario of its profile.

use crate::time::Actor;

/// An idle component waits for ever, so it keeps no stepped clock from moving.
pub async fn unless_idle<F: Future>(is_idle: bool, actor: Actor, component: F) -> F::Output {
    if !is_idle {
        return component.await;
    }
    loop {
        actor.wait(None).await;
    }
}
