//! A built-in component that never acts, for the test that it passes no scenario of its profile.

use crate::time::Actor;

/// Runs `component`, or waits for ever if `is_idle`. The wait does not hold up a stepped clock.
pub async fn unless_idle<F: Future>(is_idle: bool, actor: Actor, component: F) -> F::Output {
    if !is_idle {
        return component.await;
    }
    loop {
        actor.wait(None).await;
    }
}
