//! Real kind clusters. `ci/kind` builds the images, and runs these one at a time.

mod always;
mod thorough;

use std::process::Command;

use crate::support::{Folder, Run, TRIVIAL, output_of};

const KIND: [&str; 4] = ["--cluster", "kind", "--kind-image", "plimsoll-kind-node"];
const FOUNDING: &str = "@founding";
const ALL_RAN: &str = "0 failed, 0 errored, 0 skipped, 0 unsupported";

/// On the cluster that the tests share.
fn on_kept(args: &[&str]) -> Run {
    Folder::new().run(&[args, &KIND, &["--keep"]].concat())
}

/// The shared cluster, as somebody else's. Its folder has a cache of its own, so `clean` spares the cluster.
struct Existing {
    folder: Folder,
    kubeconfig: String,
}

impl Existing {
    fn new() -> Self {
        let folder = Folder::with("t.feature", TRIVIAL);
        let run = folder.run(&[&["run", "t.feature", "--keep"], &KIND[..]].concat());
        let kubeconfig = run
            .expect(0, &[])
            .text
            .split("its kubeconfig is ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .to_owned();
        let cluster = Self { folder, kubeconfig };
        cluster.clean().expect(0, &["objects in the cluster at"]);
        cluster
    }

    fn clean(&self) -> Run {
        self.folder.run(&["clean", "--cache-dir", "cache", "--kubeconfig", &self.kubeconfig])
    }

    fn command(&self, args: &[&str]) -> Command {
        self.folder
            .command(&[args, &["--cluster", "existing", "--kubeconfig", &self.kubeconfig]].concat())
    }

    fn run(&self, args: &[&str]) -> Run {
        self.folder.finish(self.command(&[&["run"], args].concat()).output().unwrap())
    }

    fn kubectl(&self, args: &str) -> String {
        let mut command = Command::new("kubectl");
        command
            .args(["--kubeconfig", &self.kubeconfig, "--cache-dir", "kubectl"])
            .args(args.split(' '));
        output_of(command.current_dir(self.folder.path("")))
    }

    /// Every object but events and leases. A controller's own record of it, its status, is left out.
    fn inventory(&self) -> Vec<String> {
        let kinds = self.kubectl("api-resources --verbs=list,delete --output=name");
        let kinds: Vec<_> = kinds
            .lines()
            .filter(|kind| !kind.starts_with("events") && !kind.starts_with("leases"))
            .collect();
        let list = self.kubectl(&format!("get {} --all-namespaces --output=json", kinds.join(",")));
        let mut list: serde_json::Value = serde_json::from_str(&list).unwrap();
        let objects = list["items"].as_array_mut().unwrap().iter_mut().map(|object| {
            (object["status"], object["metadata"]["resourceVersion"]) = Default::default();
            object.to_string()
        });
        objects.collect()
    }

    #[track_caller]
    fn expect_inventory(&self, before: &[String]) {
        let after = self.inventory();
        let only = |these: &[String], those: &[String]| {
            these.iter().filter(|object| !those.contains(object)).cloned().collect::<Vec<_>>()
        };
        assert_eq!((only(before, &after), only(&after, before)), (vec![], vec![]));
    }
}
