//! `import`, from the forms in which dumps come to the scenario that runs.

use std::{
    collections::BTreeMap,
    fs,
    io::{Cursor, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use walkdir::WalkDir;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::support::{Folder, repository};

/// A must-gather of a cluster in the state of bug 1880930. Each of its secrets holds `PLANTED`, and
/// each name that a user would choose holds `acme`.
const MUST_GATHER: &str = "examples/must-gather";
const FAULT: [&str; 2] = ["--fault", "unready-nodes-count-as-upcoming"];

type Files = BTreeMap<String, Vec<u8>>;

fn files_in(folder: impl AsRef<Path>) -> Files {
    let entries = WalkDir::new(&folder).into_iter().map(Result::unwrap);
    let read = |path: &Path| {
        (path.strip_prefix(&folder).unwrap().display().to_string(), fs::read(path).unwrap())
    };
    entries.filter(|it| it.file_type().is_file()).map(|it| read(it.path())).collect()
}

fn tar(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        // The builder refuses a path that leads outside, so that one goes straight into the header.
        if archive.append_data(&mut header, path, &content[..]).is_err() {
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_cksum();
            archive.append(&header, &content[..]).unwrap();
        }
    }
    archive.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn zip(files: &Files) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        archive.start_file(path, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[track_caller]
fn expect_none_of(words: &[&str], files: &Files) {
    for (name, content) in files {
        for word in words {
            assert!(!String::from_utf8_lossy(content).contains(word), "{name} holds {word}");
        }
    }
}

#[test]
fn a_must_gather_of_1880930_shows_its_bug_and_says_why_pods_wait() {
    let folder = Folder::new();
    let summary = "2 node groups, 7 nodes, 5 workloads and 15 pods, with 3 pending";
    folder.run(&["import", &repository(MUST_GATHER)]).expect(0, &[summary]);
    let check = "every pod that fits a group gets a node";
    let why = ["us-east-2a\" is at its maximum of 2", "us-east-2b\" has 2 of 2 nodes unready"];
    folder.run(&["run", "imported", FAULT[0], FAULT[1]]).expect(1, &[check]).expect(1, &why);
    expect_none_of(&["PLANTED"], &files_in(folder.path("")));

    let why = "has nodes with 3400m of cpu for pods, and the pod asks for 8";
    folder.run(&["run", "imported"]).expect(0, &[why]);
    for report in ["junit.xml", "report.html"] {
        assert!(folder.read(&format!("plimsoll-report/{report}")).contains(why), "{report}");
    }
}

#[test]
fn an_archive_gives_what_its_folder_gives_and_no_output_holds_a_secret_or_an_address() {
    let (folder, dump) = (Folder::new(), files_in(repository(MUST_GATHER)));
    let private = ["PLANTED", "10.0.", "ip-10-0", "192.0.2"];
    for word in private.iter().chain(&["acme"]) {
        assert!(dump.values().any(|it| String::from_utf8_lossy(it).contains(word)), "{word}");
    }
    let import = |path: &str, options: &[&str]| {
        let run = folder.run(&[&["import", path], options].concat());
        let mut files = files_in(folder.path("imported"));
        files.insert("the terminal".to_owned(), run.expect(0, &[]).text.clone().into_bytes());
        fs::remove_dir_all(folder.path("imported")).unwrap();
        files
    };
    let plain = import(&repository(MUST_GATHER), &[]);
    expect_none_of(&private, &plain);
    let anonymous = import(&repository(MUST_GATHER), &["--anonymize"]);
    expect_none_of(&[&private[..], &["acme"]].concat(), &anonymous);
    for (name, content) in
        [("a.tar.gz", gzip(&tar(&dump))), ("a.tar", tar(&dump)), ("a.zip", zip(&dump))]
    {
        fs::write(folder.path(name), content).unwrap();
        assert!(import(name, &[]) == plain, "{name}");
    }
}

#[test]
fn an_archive_that_is_cut_short_no_dump_too_large_or_leads_outside_is_refused() {
    let (folder, dump) = (Folder::new(), files_in(repository(MUST_GATHER)));
    let with = |path: &str, content: Vec<u8>| {
        Files::from_iter(dump.clone().into_iter().chain([(path.to_owned(), content)]))
    };
    let cut = |whole: Vec<u8>, tenths: usize| whole[..whole.len() * tenths / 10].to_vec();
    let notes = Files::from([("notes.yaml".to_owned(), b"password: PLANTED\n".to_vec())]);
    let bomb = Files::from([("a.log".to_owned(), vec![0; 65 << 20])]);
    let (short, outside) = ("is cut short or damaged", "outside itself");
    for (content, cure) in [
        (cut(gzip(&tar(&dump)), 5), short),
        (cut(tar(&dump), 5), short),
        (cut(zip(&dump), 9), short),
        (gzip(&tar(&notes)), "is no dump of a cluster"),
        (zip(&notes), "is no dump of a cluster"),
        (
            b"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {replicas: '3'}"
                .to_vec(),
            "no whole number",
        ),
        (b"PLANTED\0\x01".to_vec(), "is no dump of a cluster"),
        (gzip(&tar(&bomb)), "unpacks beyond the limit of 32 GiB"),
        (zip(&bomb), "unpacks beyond the limit of 32 GiB"),
        (gzip(&tar(&with("a/../../x.yaml", Vec::new()))), outside),
        (tar(&with("/x.txt", Vec::new())), outside),
        (zip(&with("..\\x.yaml", Vec::new())), outside),
    ] {
        fs::write(folder.path("dump"), content).unwrap();
        let run = folder.run(&["import", "dump"]);
        assert!(!run.expect(2, &["error: dump", cure]).text.contains("PLANTED"), "{}", run.text);
        assert_eq!(Vec::from_iter(files_in(folder.path("")).into_keys()), ["dump"]);
    }
}

#[test]
fn an_import_replaces_no_file() {
    let folder = Folder::with("imported/workloads.yaml", "mine");
    folder.run(&["import", &repository(MUST_GATHER)]).expect(2, &["workloads.yaml exists"]);
    assert_eq!(Vec::from_iter(files_in(folder.path("imported")).into_values()), [b"mine"]);
}

#[test]
fn an_explanation_knows_the_options_in_an_auto_scaling_groups_tags() {
    let feature = r#"Feature: f
Scenario: s
Given AWS auto scaling groups:
| name | size | min | max | tags |
| a | 1 | 0 | 3 | k8s.io/cluster-autoscaler/enabled=true, k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownutilizationthreshold=0.2 |
And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
And the autoscaler is running
Then node group "a" has size 1
"#;
    Folder::with("t.feature", feature)
        .run(&["run", "t.feature"])
        .expect(0, &["at least 0.2 of the cpu"]);
}
