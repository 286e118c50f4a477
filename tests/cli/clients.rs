//! Other people's clients against our BMCs and our AWS.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::{Up, output_of, repository};

/// The address of the first spare host's BMC, and its password.
fn bmc(up: &Up) -> (String, String) {
    let read = |object: &str, path: &str| {
        output_of(up.client("kubectl").args([
            "get",
            "-n",
            "openshift-machine-api",
            object,
            "-o",
            &format!("jsonpath={{{path}}}"),
        ]))
    };
    let password = BASE64_STANDARD.decode(read("secret/spare-1-bmc", ".data.password")).unwrap();
    (read("bmh/spare-0", ".spec.bmc.address"), String::from_utf8(password).unwrap())
}

/// The operator cannot get in, so it switches nothing. The second host only tells the password.
fn lone_host(kind: &str) -> Up {
    let hosts = [
        "Given 1 spare bare-metal host with",
        kind,
        "BMC and wrong credentials\nAnd 1 spare bare-metal host with an IPMI BMC",
    ];
    Up::start(&hosts.join(" "), &[])
}

#[test]
#[ignore = "needs kubectl and the sushy library; ci/real-clients runs it"]
fn the_sushy_library_drives_the_built_in_redfish_service() {
    let up = lone_host("a Redfish");
    let (address, password) = bmc(&up);
    output_of(
        up.client("python").arg(repository("tests/clients/redfish.py")).args([address, password]),
    );
}

#[test]
#[ignore = "needs kubectl and ipmitool; ci/real-clients runs it"]
fn ipmitool_drives_the_built_in_ipmi_service() {
    let up = lone_host("an IPMI");
    let (address, password) = bmc(&up);
    let port = address.strip_prefix("ipmi://127.0.0.1:").unwrap();
    for (password, words, expected) in [
        (&*password, "power status", "Chassis Power is off"),
        (&password, "power on", "Up/On"),
        ("wrong", "power off", "Unable to establish"),
        (&password, "power status", "Chassis Power is on"),
        (&password, "chassis bootdev pxe", "Set Boot Device to pxe"),
        (&password, "chassis bootparam get 5", "Force PXE"),
        (&password, "raw 0x30 0x01", "Invalid command"),
        (&password, "raw 0x00 0x02", "Request data length invalid"),
        (&password, "-C 17 power status", "no matching cipher suite"),
    ] {
        let mut ipmitool = up.client("ipmitool");
        ipmitool.args([
            "-I",
            "lanplus",
            "-H",
            "127.0.0.1",
            "-p",
            port,
            "-U",
            "admin",
            "-P",
            password,
        ]);
        let output = ipmitool.args(words.split(' ')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(expected), "{words}: {text}");
    }
}

#[test]
#[ignore = "needs boto3 and moto; ci/real-clients runs it"]
fn boto3_gets_the_same_shapes_as_from_moto_and_awss_errors() {
    let steps = r#"Given AWS auto scaling groups:
        | name | size | min | max | launch        | tags     |
        | a    | 1    | 0   | 3   | template      | team=red |
        | b    | 1    | 1   | 3   | configuration | team=red |
        | c    | 1    | 0   | 3   | mixed types   | team=tan |
        And a launch hook on "a" that continues after 1 hour
        And new nodes of "a" take 1 second to join
        And AWS has no capacity for "c"
        And AWS throttles the next 2 DescribeTags calls
        And AWS throttles the next 1 DescribeImages call"#;
    output_of(Up::start(steps, &[]).client("python").arg(repository("tests/clients/aws.py")));
}
