//! Device selectors, in the Common Expression Language with Kubernetes' quantities and versions.

use std::{
    cmp::Ordering,
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, DeclarationError, Env, ExecutionError, Program, Value, extensions, extractors::This,
    objects::Opaque,
};
use regex::Regex;

use crate::k8s::quantity::Amount;

/// A device's attributes or capacities, by domain and then by name.
pub type Properties = HashMap<String, HashMap<String, Value>>;

/// Why a selector gives no verdict: it has an error, or uses a function that is not implemented.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the selector `{text}` cannot be evaluated: {why}")]
pub struct SelectorError {
    text: String,
    why: String,
}

#[derive(Debug)]
pub struct DeviceSelector {
    text: String,
    program: Result<Program, String>,
}

/// The language's environment, and a context that adds Kubernetes' functions to it.
struct Language {
    env: Arc<Env>,
    functions: Context<'static, 'static>,
    /// Finds where an expression looks up a domain.
    domain_lookup: Regex,
}

static LANGUAGE: LazyLock<Language> =
    LazyLock::new(|| Language::new().expect("the functions' names are distinct constants"));

impl Language {
    fn new() -> Result<Self, DeclarationError> {
        let mut env = Env::stdlib().with_optional_support(true);
        env.add_extension(extensions::bindings)?;
        env.add_extension(extensions::sets)?;
        env.add_extension(extensions::strings)?;
        let env = Arc::new(env);

        let mut functions = Context::with_env(env.clone());
        let malformed = |text: &str| ExecutionError::function_error(text, "it is malformed");
        functions.add_function("quantity", move |text: Arc<String>| {
            quantity(&text).ok_or_else(|| malformed(&text))
        })?;
        functions.add_function("semver", move |text: Arc<String>| {
            version(&text).ok_or_else(|| malformed(&text))
        })?;
        type Answer = fn(Ordering) -> Value;
        let comparisons: [(_, Answer); 3] = [
            ("compareTo", |order| Value::Int(order as i64)),
            ("isLessThan", |order| Value::Bool(order.is_lt())),
            ("isGreaterThan", |order| Value::Bool(order.is_gt())),
        ];
        for (name, answer) in comparisons {
            functions.add_function(
                name,
                move |This(a): This<Arc<dyn Opaque>>, b: Arc<dyn Opaque>| {
                    let order = order::<Quantity>(&*a, &*b).or_else(|| order::<Version>(&*a, &*b));
                    order
                        .map(answer)
                        .ok_or_else(|| ExecutionError::function_error(name, "the types differ"))
                },
            )?;
        }
        for (index, name) in ["major", "minor", "patch"].into_iter().enumerate() {
            functions.add_function(name, move |This(own): This<Arc<dyn Opaque>>| {
                let number = own.downcast_ref::<Version>().map(|it| Value::Int(it.numbers[index]));
                number.ok_or_else(|| ExecutionError::function_error(name, "it needs a version"))
            })?;
        }
        let domain_lookup = r#"\b(device\.(?:attributes|capacity))\s*\[\s*("[^"]*"|'[^']*')\s*\]"#;
        let domain_lookup = Regex::new(domain_lookup).expect("the pattern is a valid constant");
        Ok(Self { env, functions, domain_lookup })
    }
}

impl DeviceSelector {
    pub fn new(text: &str) -> Self {
        // In Kubernetes a domain that the device lacks is an empty map, and not an error.
        let source = LANGUAGE.domain_lookup.replace_all(text, "(${2} in ${1} ? ${1}[${2}] : {})");
        let program = LANGUAGE.env.compile(&source).map_err(|error| error.to_string());
        Self { text: text.to_owned(), program }
    }

    /// Evaluates the selector for a device that [`variable`] has described.
    pub fn selects(&self, device: &Value) -> Result<bool, SelectorError> {
        let fail = |why: &str| SelectorError {
            text: self.text.clone(),
            why: why.lines().next().unwrap_or_default().to_owned(),
        };
        let mut scope = LANGUAGE.functions.new_inner_scope();
        scope.add_variable_from_value("device", device.clone());
        match self.program.as_ref().map_err(|why| fail(why))?.execute(&scope) {
            Ok(Value::Bool(verdict)) => Ok(verdict),
            Ok(_) => Err(fail("its value is neither true nor false")),
            Err(error) => Err(fail(&error.to_string())),
        }
    }
}

/// The value of the variable `device`.
pub fn variable(driver: &str, attributes: Properties, capacity: Properties) -> Value {
    let fields: [(_, Value); 3] = [
        ("driver", driver.into()),
        ("attributes", attributes.into()),
        ("capacity", capacity.into()),
    ];
    HashMap::from(fields).into()
}

pub fn quantity(text: &str) -> Option<Value> {
    Some(Value::Opaque(Arc::new(Quantity(text.parse().ok()?))))
}

pub fn version(text: &str) -> Option<Value> {
    let text = text.split_once('+').map_or(text, |(version, _build)| version);
    let (numbers, rest) = text.split_once('-').unwrap_or((text, ""));
    let numbers: Option<Vec<_>> = numbers.split('.').map(|part| part.parse().ok()).collect();
    let identifiers = rest.split_terminator('.');
    Some(Value::Opaque(Arc::new(Version {
        numbers: numbers?.try_into().ok()?,
        is_release: rest.is_empty(),
        pre_release: identifiers.map(|it| it.parse().map_err(|_| it.to_owned())).collect(),
    })))
}

fn order<T: Ord + 'static>(a: &dyn Opaque, b: &dyn Opaque) -> Option<Ordering> {
    Some(a.downcast_ref::<T>()?.cmp(b.downcast_ref()?))
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Quantity(Amount);

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

/// A semantic version. The order of the fields gives its precedence.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    numbers: [i64; 3],
    is_release: bool,
    /// The identifiers of a pre-release. A number comes before any text, as `Ok` does before `Err`.
    pre_release: Vec<Result<u64, String>>,
}

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}
