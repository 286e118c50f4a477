//! EC2's calls, by which a client learns what an empty group would launch.

use serde_json::{Value, json};

use super::{
    ErrorResponse, Outcome, Request,
    documents::{ACCOUNT, stamp},
    is_listed,
};
use crate::{
    providers::aws::{account::Account, group::Blueprint},
    sim::{
        ec2_types,
        ec2_types::{ARM, InstanceType, X86},
    },
};

pub fn image_id(architecture: &str) -> &'static str {
    if architecture == ARM { "ami-00000000000000002" } else { "ami-00000000000000001" }
}

/// Answers DescribeLaunchTemplateVersions. A template's versions differ only in their numbers.
pub fn launch_template_versions(account: &mut Account, request: &Request) -> Outcome {
    let mut groups =
        account.groups.values().filter(|group| group.config.blueprint != Blueprint::Configuration);
    let missing = |code, name| {
        ErrorResponse::new(code, format!("The specified launch template, {name}, does not exist."))
    };
    let group = match (request.text("LaunchTemplateName"), request.text("LaunchTemplateId")) {
        (Some(name), None) => groups
            .find(|group| group.template_name() == name)
            .ok_or_else(|| missing("InvalidLaunchTemplateName.NotFoundException", name))?,
        (None, Some(id)) => groups
            .find(|group| group.template_id() == id)
            .ok_or_else(|| missing("InvalidLaunchTemplateId.NotFound", id))?,
        (None, None) => return Err(request.missing("LaunchTemplateName or LaunchTemplateId")),
        _ => {
            return Err(ErrorResponse::new(
                "InvalidParameterCombination",
                "Give the template's name or its id, not both.",
            ));
        }
    };
    let number = |version: &str| {
        let number = match version {
            "$Latest" => Some(group.version),
            "$Default" => Some(1),
            _ => version.parse().ok().filter(|number| (1..=group.version).contains(number)),
        };
        number.ok_or_else(|| {
            let message = format!("Launch template version {version} does not exist.");
            ErrorResponse::new("InvalidLaunchTemplateId.VersionNotFound", message)
        })
    };
    let asked = request.list("LaunchTemplateVersion").into_iter().map(number);
    let asked: Vec<_> = asked.collect::<Result<_, _>>()?;
    let numbers = (1..=group.version).rev().filter(|it| asked.is_empty() || asked.contains(it));
    // Under a mixed instances policy, the policy chooses the type and the template names none.
    let instance_type = (group.config.blueprint == Blueprint::Template)
        .then(|| group.config.hardware.aws_instance_type());
    let describe = |number: u32| {
        json!({
            "launchTemplateId": group.template_id(),
            "launchTemplateName": group.template_name(),
            "versionNumber": number,
            "defaultVersion": number == 1,
            "createTime": stamp(group.created),
            "createdBy": format!("arn:aws:iam::{ACCOUNT}:root"),
            "launchTemplateData": {"imageId": group.image_id(), "instanceType": instance_type},
        })
    };
    request.page(
        "launchTemplateVersionSet",
        request.page_size(200, 1..=200)?,
        numbers.map(describe),
    )
}

pub fn images(_: &mut Account, request: &Request) -> Outcome {
    request.filters(|_| false)?;
    let ids = request.list("ImageId");
    if let Some(id) = ids.iter().find(|id| ![X86, ARM].map(image_id).contains(id)) {
        return Err(ErrorResponse::new(
            "InvalidAMIID.NotFound",
            format!("The image id '[{id}]' does not exist"),
        ));
    }
    let images = [X86, ARM]
        .into_iter()
        .filter(|architecture| is_listed(&ids, image_id(architecture)))
        .map(|architecture| {
            json!({
                "imageId": image_id(architecture),
                "name": format!("node-{architecture}"),
                "description": "A Kubernetes node",
                "architecture": architecture,
                "virtualizationType": "hvm",
                "hypervisor": "xen",
                "bootMode": "uefi",
                "imageType": "machine",
                "imageState": "available",
                "imageLocation": format!("{ACCOUNT}/node-{architecture}"),
                "imageOwnerId": ACCOUNT,
                "isPublic": false,
                "creationDate": "2025-01-01T00:00:00.000Z",
                "rootDeviceName": "/dev/xvda",
                "rootDeviceType": "ebs",
                "blockDeviceMapping": [{"deviceName": "/dev/xvda", "ebs": {
                    "deleteOnTermination": true,
                    "snapshotId": "snap-00000000000000001",
                    "volumeSize": 20,
                    "volumeType": "gp3",
                }}],
                "productCodes": [],
                "tagSet": [],
            })
        });
    request.page("imagesSet", request.page_size(1000, 5..=1000)?, images)
}

pub fn instance_types(_: &mut Account, request: &Request) -> Outcome {
    let names = request.list_of_at_most("InstanceType", 100)?;
    let unknown: Vec<_> =
        names.iter().copied().filter(|name| ec2_types::find(name).is_none()).collect();
    if !unknown.is_empty() {
        let message =
            format!("The following supplied instance types do not exist: [{}]", unknown.join(", "));
        return Err(ErrorResponse::new("InvalidInstanceType", message));
    }
    let filters = request.filters(|name| name == "instance-type")?;
    if filters.iter().any(|filter| filter.values.len() > 200) {
        return Err(ErrorResponse::new(
            "FilterLimitExceeded",
            "The maximum number of filter values is 200",
        ));
    }
    let types = ec2_types::ALL.iter().filter(|known| {
        is_listed(&names, &known.name)
            && filters.iter().all(|filter| matches_any(&filter.values, &known.name))
    });
    request.page("instanceTypeSet", request.page_size(100, 5..=100)?, types.map(describe_type))
}

/// Answers GetInstanceTypesFromInstanceRequirements. A requirement that the catalogue cannot
/// evaluate is refused, so that it is never silently ignored.
pub fn types_for_requirements(_: &mut Account, request: &Request) -> Outcome {
    const PREFIX: &str = "InstanceRequirements.";
    const JUDGED: [&str; 7] = [
        "VCpuCount",
        "MemoryMiB",
        "AcceleratorCount",
        "AcceleratorType",
        "AcceleratorManufacturer",
        "AllowedInstanceType",
        "ExcludedInstanceType",
    ];
    if let Some(name) =
        request.below(PREFIX).find(|name| !JUDGED.iter().any(|known| name.starts_with(known)))
    {
        return Err(ErrorResponse::new(
            "UnsupportedOperation",
            format!("The mock does not judge {PREFIX}{name}."),
        ));
    }
    let required_list = |name| {
        Some(request.list(name))
            .filter(|list| !list.is_empty())
            .ok_or_else(|| request.missing(name))
    };
    let (architectures, virtualization) =
        (required_list("ArchitectureType")?, required_list("VirtualizationType")?);
    let range = |name: &str, is_required: bool| {
        let [min, max] = ["Min", "Max"].map(|end| format!("{PREFIX}{name}.{end}"));
        let min = if is_required {
            request.required(&min)?
        } else {
            request.optional(&min)?.unwrap_or(0)
        };
        Ok::<_, ErrorResponse>(min..=request.optional(&max)?.unwrap_or(u32::MAX))
    };
    let (cpus, memory, gpus) =
        (range("VCpuCount", true)?, range("MemoryMiB", true)?, range("AcceleratorCount", false)?);
    let [allowed, excluded, kinds, makers] = [
        "AllowedInstanceType",
        "ExcludedInstanceType",
        "AcceleratorType",
        "AcceleratorManufacturer",
    ]
    .map(|name| request.list(&format!("{PREFIX}{name}")));

    let fits = |known: &&InstanceType| {
        let has_accelerator =
            |list: &[&str], name| list.is_empty() || (known.gpus > 0 && list.contains(&name));
        architectures.contains(&known.architecture)
            && virtualization.contains(&"hvm")
            && !known.is_burstable()
            && cpus.contains(&known.cpus)
            && memory.contains(&known.memory_mib)
            && gpus.contains(&known.gpus)
            && has_accelerator(&kinds, "gpu")
            && has_accelerator(&makers, "nvidia")
            && (allowed.is_empty() || matches_any(&allowed, &known.name))
            && !matches_any(&excluded, &known.name)
    };
    let types = ec2_types::ALL.iter().filter(fits).map(|known| json!({"instanceType": known.name}));
    request.page("instanceTypeSet", request.page_size(1000, 5..=1000)?, types)
}

fn describe_type(known: &InstanceType) -> Value {
    let threads = if known.architecture == ARM { 1 } else { 2 };
    let gpus =
        json!({"gpus": [{"name": known.gpu_model, "manufacturer": "NVIDIA", "count": known.gpus}]});
    json!({
        "instanceType": known.name,
        "bareMetal": false,
        "burstablePerformanceSupported": known.is_burstable(),
        "supportedVirtualizationTypes": ["hvm"],
        "processorInfo": {"supportedArchitectures": [known.architecture]},
        "vCpuInfo": {"defaultVCpus": known.cpus, "defaultCores": known.cpus / threads, "defaultThreadsPerCore": threads},
        "memoryInfo": {"sizeInMiB": known.memory_mib},
        "gpuInfo": (known.gpus > 0).then_some(gpus),
    })
}

/// Whether `name` matches any of the patterns, in which `*` stands for any text.
fn matches_any(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        let Some((start, rest)) = pattern.split_once('*') else { return *pattern == name };
        let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
        let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
        let after = |text, piece: &str| str::split_once(text, piece).map(|(_, after)| after);
        inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
    })
}
