//! A request's parameters, and the page of a list that they ask for.

use std::{collections::BTreeMap, ops::RangeInclusive, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::{ErrorResponse, Outcome};
use crate::wire::aws::Service;

/// The parameters of one request, from its query string and its body.
pub struct Request {
    pub service: Service,
    parameters: BTreeMap<String, String>,
}

pub struct Filter<'a> {
    pub name: &'a str,
    pub values: Vec<&'a str>,
}

impl Request {
    /// Parses a request. One endpoint serves both services, and `Version` tells them apart.
    pub fn parse(query: &str, body: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(body));
        let parameters: BTreeMap<_, _> =
            pairs.map(|(name, value)| (name.into_owned(), value.into_owned())).collect();
        let is_ec2 =
            parameters.get("Version").is_some_and(|version| version == Service::Ec2.version());
        Self { service: if is_ec2 { Service::Ec2 } else { Service::AutoScaling }, parameters }
    }

    pub fn action(&self) -> &str {
        self.text("Action").unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// The names of the parameters that begin with `prefix`, with the prefix removed.
    pub fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.parameters.keys().filter_map(move |name| name.strip_prefix(prefix))
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, ErrorResponse> {
        let parse = |text: &str| {
            text.parse().map_err(|_| self.bad_value(format!("Invalid value '{text}' for {name}")))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T, ErrorResponse> {
        self.optional(name)?.ok_or_else(|| self.missing(name))
    }

    pub fn missing(&self, name: &str) -> ErrorResponse {
        let code =
            if self.service == Service::Ec2 { "MissingParameter" } else { "ValidationError" };
        ErrorResponse::new(code, format!("The request must contain the parameter {name}"))
    }

    pub fn bad_value(&self, message: String) -> ErrorResponse {
        ErrorResponse::new(
            if self.service == Service::Ec2 { "InvalidParameterValue" } else { "ValidationError" },
            message,
        )
    }

    /// The values of a list parameter, in the order of their numbers.
    pub fn list(&self, name: &str) -> Vec<&str> {
        (1..).map_while(|number| self.text(&self.service.item(name, number))).collect()
    }

    pub fn list_of_at_most(&self, name: &str, limit: usize) -> Result<Vec<&str>, ErrorResponse> {
        Some(self.list(name)).filter(|list| list.len() <= limit).ok_or_else(|| {
            self.bad_value(format!(
                "The number of {name} that may be passed in is limited to {limit}"
            ))
        })
    }

    /// Reads the request's filters. Fails if `is_known` rejects the name of one.
    pub fn filters(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Filter<'_>>, ErrorResponse> {
        let (list, values) =
            if self.service == Service::Ec2 { ("Filter", "Value") } else { ("Filters", "Values") };
        let filters = (1..).map_while(|number| {
            let item = self.service.item(list, number);
            Some(Filter {
                name: self.text(&format!("{item}.Name"))?,
                values: self.list(&format!("{item}.{values}")),
            })
        });
        let filters: Vec<_> = filters.collect();
        match filters.iter().find(|filter| !is_known(filter.name)) {
            Some(filter) => Err(self.bad_value(format!("The filter '{}' is invalid", filter.name))),
            None => Ok(filters),
        }
    }

    pub fn page_size(
        &self,
        default: usize,
        allowed: RangeInclusive<usize>,
    ) -> Result<usize, ErrorResponse> {
        let name = if self.service == Service::Ec2 { "MaxResults" } else { "MaxRecords" };
        Some(self.optional(name)?.unwrap_or(default))
            .filter(|size| allowed.contains(size))
            .ok_or_else(|| {
                self.bad_value(format!(
                    "{name} must be between {} and {}",
                    allowed.start(),
                    allowed.end()
                ))
            })
    }

    /// Returns the requested page of `items` under the field `list`, with the next page's token. A
    /// token is opaque, and valid only for the action that issued it.
    pub fn page(&self, list: &str, size: usize, items: impl Iterator<Item = Value>) -> Outcome {
        let (field, code) = match self.service {
            Service::AutoScaling => ("NextToken", "InvalidNextToken"),
            Service::Ec2 => ("nextToken", "InvalidPaginationToken"),
        };
        let read = |token| {
            let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
            text.strip_prefix(self.action())?.parse::<u32>().ok()
        };
        let start = self.text("NextToken").map_or(Some(0), read);
        let start =
            start.ok_or_else(|| ErrorResponse::new(code, "The token is invalid."))? as usize;
        let mut rest = items.skip(start);
        let page: Vec<_> = rest.by_ref().take(size).collect();
        let token = rest
            .next()
            .map(|_| BASE64_URL_SAFE_NO_PAD.encode(format!("{}{}", self.action(), start + size)));
        Ok(json!({list: page, field: token}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_in_the_order_of_its_numbers() {
        let body: Vec<_> = (1..=11).map(|index| format!("N.member.{index}=a%2F{index}")).collect();
        let request = Request::parse("", body.join("&").as_bytes());
        assert_eq!(request.list("N")[8..], ["a/9", "a/10", "a/11"]);
    }
}
