//! Every time limit of the harness that can decide a verdict.
//!
//! Other modules define only their polling intervals and the times that they simulate.

use std::time::Duration;

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

// Conditions, in scenario time. Missing one of these fails the subject.

/// The deadline of a condition that has no `within`.
pub const DEFAULT_DEADLINE: Duration = seconds(5 * 60);
/// How long a condition must last once it is met, so that a size of 3 on the way to 6 does not
/// pass.
pub const HOLD: Duration = seconds(30);
/// The shortest duration that a step may give after `for the next`. Timers tick in seconds, so
/// nothing could break a shorter hold.
pub const SHORTEST_HOLD: Duration = seconds(1);

/// How long a group may stay beyond its maximum for a replacement, once its machines are all in
/// service. Karpenter deletes the old machine within a second.
pub const REPLACEMENT: Duration = seconds(2 * 60);
/// A subject may give a replacement up if the successor takes longer than this to start. Karpenter
/// does after 10 minutes.
pub const SLOW_SUCCESSOR: Duration = seconds(9 * 60);

/// How long a subject may take to read the cluster again after the API server has misbehaved.
/// client-go waits up to a minute between two attempts.
pub const RELIST: Duration = seconds(70);
/// How long a node may stay marked for a removal that makes no progress. Karpenter waits 10 minutes
/// for a successor, and upstream's autoscaler as long for a drain.
pub const ABANDONED_REMOVAL: Duration = seconds(20 * 60);
/// How long after a request whose reply was lost another one can be its repeat. A later one may
/// be the subject's answer to machines that have not come.
pub const REPEATED_REQUEST: Duration = seconds(5 * 60);

// The oracles, in scenario time.

/// How old the view may be on which an autoscaler acts, when the API server works.
pub const STALE_DECISION: Duration = seconds(30);
/// How long the successor of an evicted pod may be without a node, once that pod is gone. It is less
/// than a new node takes to join.
pub const HOMELESSNESS: Duration = seconds(45);
/// How long a new node may stand unused beside the pods that it was bought for.
pub const UNUSED_NODE: Duration = seconds(5 * 60);

// How exactly the stepped clock fires the timers of programs, in scenario time.

/// How late a timer of one of the harness's own programs can fire.
pub const TIMER_LATENESS: Duration = seconds(1);
/// A timer that is due this soon is part of the work in progress, as a controller's retry after a
/// conflict is. The world is not quiet until it has fired.
pub const IMMINENT_TIMER: Duration = Duration::from_millis(20);
/// How far imminent timers may move the clock in a row, since a program may have them without end.
pub const IMMINENT_TIMERS: Duration = Duration::from_millis(100);
/// How long a controller-manager that has just started is given to fill its caches.
pub const CONTROLLERS_START: Duration = seconds(2);
/// How long a new HPA may go without a status, before the scenario is left with no verdict.
pub const HPA_ANSWER: Duration = seconds(60);
/// How long a program on the stepped clock may go without a heartbeat, on top of its latency.
pub const STEPPED_SILENCE: Duration = seconds(6 * 60);

// The scaled clock's allowances, which keep the time that real work takes from failing the subject.

/// The wall time that each deadline gets for the work of the harness and the control plane. A
/// helper such as etcd, Prometheus or a BMC that is silent for longer leaves the scenario with no
/// verdict.
pub const DEADLINE_ALLOWANCE: Duration = seconds(3);
/// The wall time that each hold gets. It covers the API's timestamps being whole seconds. If the
/// harness itself stands still for longer, the scenario gets no verdict.
pub const HOLD_ALLOWANCE: Duration = Duration::from_millis(1500);
/// The cap on an allowance, in scenario time. A larger allowance would make deadlines too loose to
/// mean much.
pub const LARGEST_ALLOWANCE: Duration = seconds(6 * 60);
/// The longest pause in a removal that is taken for a fixed wait of the program, in wall time.
/// Upstream's autoscaler has waits of 5 and 10 s. It is also the most by which a hold is prolonged.
pub const LONGEST_FIXED_WAIT: Duration = seconds(12);
/// The most scenario time that one pass of the bare-metal operator may take, if it also takes more
/// than [`DEADLINE_ALLOWANCE`] of wall time. A longer pass would make the subject look slow.
pub const SLOWEST_BMC_PASS: Duration = seconds(60);
/// The most scenario time that a subject's `latency` may amount to in a certification.
pub const LARGEST_CERTIFIED_LATENCY: Duration = seconds(5 * 60);

// A subject's programs, in wall time. Missing one of these fails the subject.

/// How long a program may take to become ready, unless its subject file gives a `startTimeout`.
pub const PROGRAM_START: Duration = seconds(20);
/// How long a program may go without a heartbeat, on top of its latency and one scenario minute.
pub const PROGRAM_SILENCE: Duration = seconds(5);
/// How long a program may take to end after SIGTERM.
pub const PROGRAM_STOP: Duration = seconds(5);
/// How much CPU time a program may use while the stepped clock waits for it, in a small cluster.
pub const PROGRAM_SPIN: Duration = seconds(15);
/// How much more it may use for each pod and each node.
pub const PROGRAM_SPIN_PER_OBJECT: Duration = Duration::from_millis(10);
/// The extra time that a program in a pod gets to end, since a kubelet notices a deletion late.
pub const KUBELET_DELAY: Duration = seconds(3);

// The harness and its helpers, in wall time. Missing one of these leaves the scenario with no
// verdict.

/// How long one scenario may take, unless `--timeout` says otherwise.
pub const SCENARIO: &str = "5m";
/// How long work may be outstanding while nothing at all happens.
pub const STALL: Duration = seconds(60);
/// How long all may sleep with a request unanswered, before the stepped clock lets time pass at the
/// wall's pace, in case the answer waits for a program's timer.
pub const DEADLOCK: Duration = seconds(1);
/// How often the scheduler looks for pods whose backoff is over. Where that backoff goes by the date,
/// the stepped clock moves on by this much each time that a look has found none.
pub const BACKOFF_ROUND: Duration = seconds(1);
/// How long the stepped clock waits for a program's child process, or for a sleep in real time.
pub const REAL_WAIT: Duration = seconds(5);
/// How long a wrapper script may still take to call `exec`, once the API server has had a request.
pub const WRAPPER_EXEC: Duration = seconds(3);
/// How long the control plane's work may stay undone after a step has failed, before the failure
/// is put down to the control plane. The scheduler backs off for up to 10 s.
pub const BACKLOG: Duration = seconds(12);
/// How long each program of a control plane may take to start.
pub const CLUSTER_START: Duration = seconds(120);
/// How long a subject's pod may take to start, with the pull of its image.
pub const POD_START: Duration = seconds(180);
/// How long a program may take to print its help. After that it is taken for an older build.
pub const PROGRAM_HELP: Duration = seconds(5);
/// How long Prometheus or a BMC emulator may take to start.
pub const HELPER_START: Duration = seconds(60);
/// How long the API server may fail to reach a metrics pipeline before the network is blamed.
pub const METRICS_REACH: Duration = seconds(10);
/// How long a server of the harness, or of the control plane, may take to answer over HTTP.
pub const HTTP_REQUEST: Duration = seconds(30);
/// How long a BMC may take to answer over IPMI. Loopback loses nothing, and a repeated request
/// confuses a session, so this is long enough that only a cut link leads to a retry.
pub const IPMI_REQUEST: Duration = seconds(10);
