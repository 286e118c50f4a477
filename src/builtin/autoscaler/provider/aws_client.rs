//! The Auto Scaling calls that the provider makes, in AWS's query protocol.

use serde::{Deserialize, de::DeserializeOwned};

#[derive(Debug, thiserror::Error)]
pub enum AwsError {
    #[error("could not reach AWS")]
    Transport(#[from] reqwest::Error),
    #[error("{code}: {message}")]
    Refused { code: String, message: String },
    #[error("could not read AWS's reply")]
    Reply(#[from] quick_xml::DeError),
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Members<T> {
    #[serde(default = "Vec::new")]
    pub member: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AutoScalingGroup {
    #[serde(rename = "AutoScalingGroupName")]
    pub name: String,
    pub min_size: u32,
    pub max_size: u32,
    pub desired_capacity: u32,
    pub availability_zones: Members<String>,
    pub instances: Members<Instance>,
    pub tags: Members<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instance {
    pub instance_id: String,
    pub availability_zone: String,
    pub lifecycle_state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Tag {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Activity {
    pub activity_id: String,
    pub status_code: String,
    #[serde(default)]
    pub status_message: String,
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct Reply<T> {
    #[serde(rename = "DescribeAutoScalingGroupsResult", alias = "DescribeScalingActivitiesResult")]
    page: Page<T>,
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct Page<T> {
    #[serde(rename = "AutoScalingGroups", alias = "Activities")]
    items: Members<T>,
    #[serde(rename = "NextToken")]
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorReply {
    error: ErrorDetails,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorDetails {
    code: String,
    message: String,
}

pub type Parameters = Vec<(String, String)>;

pub struct Client {
    http: reqwest::Client,
    endpoint: String,
}

impl Client {
    pub fn new(endpoint: String) -> Result<Self, AwsError> {
        Ok(Self { http: crate::api::http::local_client(None)?, endpoint })
    }

    pub async fn groups(&self, filters: &Parameters) -> Result<Vec<AutoScalingGroup>, AwsError> {
        let (mut groups, mut token) = (Vec::new(), None::<String>);
        loop {
            let filters = filters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let parameters: Vec<_> =
                filters.chain(token.as_deref().map(|token| ("NextToken", token))).collect();
            let page = self.page("DescribeAutoScalingGroups", &parameters).await?;
            groups.extend(page.items.member);
            token = page.next_token;
            if token.is_none() {
                return Ok(groups);
            }
        }
    }

    pub async fn latest_activity(&self, group: &str) -> Result<Option<Activity>, AwsError> {
        let page = self
            .page(
                "DescribeScalingActivities",
                &[("AutoScalingGroupName", group), ("MaxRecords", "1")],
            )
            .await?;
        Ok(page.items.member.into_iter().next())
    }

    pub async fn set_desired_capacity(&self, group: &str, size: u32) -> Result<(), AwsError> {
        let size = size.to_string();
        let parameters = [
            ("AutoScalingGroupName", group),
            ("DesiredCapacity", &size),
            ("HonorCooldown", "false"),
        ];
        self.call("SetDesiredCapacity", &parameters).await.map(drop)
    }

    pub async fn terminate(&self, instance: &str) -> Result<(), AwsError> {
        let parameters = [("InstanceId", instance), ("ShouldDecrementDesiredCapacity", "true")];
        self.call("TerminateInstanceInAutoScalingGroup", &parameters).await.map(drop)
    }

    async fn page<T: DeserializeOwned>(
        &self,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Page<T>, AwsError> {
        Ok(quick_xml::de::from_str::<Reply<T>>(&self.call(action, parameters).await?)?.page)
    }

    async fn call(&self, action: &str, parameters: &[(&str, &str)]) -> Result<String, AwsError> {
        let form = [&[("Action", action), ("Version", "2011-01-01")], parameters].concat();
        let response = self.http.post(&self.endpoint).form(&form).send().await?;
        let (status, body) = (response.status(), response.text().await?);
        if status.is_success() {
            return Ok(body);
        }
        let ErrorDetails { code, message } = quick_xml::de::from_str::<ErrorReply>(&body)?.error;
        Err(AwsError::Refused { code, message })
    }
}
