//! The RBAC rule that a request needs.

use http::Method;
use http::uri::PathAndQuery;

/// As it is written in a role. None for a path that names no resource.
pub(super) fn rule_for(method: &Method, target: &str) -> Option<String> {
    let target: PathAndQuery = target.parse().ok()?;
    let (path, query) = (target.path(), target.query().unwrap_or_default());
    let (group, rest) = match *path.split('/').skip(1).collect::<Vec<_>>() {
        ["api", _, ref rest @ ..] => ("", rest.to_vec()),
        ["apis", group, _, ref rest @ ..] => (group, rest.to_vec()),
        _ => return None,
    };
    let rest = match &rest[..] {
        ["namespaces", _, inner @ ..] if !inner.is_empty() => inner,
        rest => rest,
    };
    let resource = match rest {
        [resource, _, subresource] => format!("{resource}/{subresource}"),
        _ => (*rest.first()?).to_owned(),
    };
    let verb = match *method {
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ if rest.len() > 1 => "get",
        _ if query.starts_with("watch=") => "watch",
        _ => "list",
    };
    Some(format!("{{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{verb}]}}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_has_the_group_the_resource_and_the_verb() {
        for (method, path, [group, resource, verb]) in [
            (Method::GET, "/api/v1/namespaces?limit=500", ["", "namespaces", "list"]),
            (Method::GET, "/apis/apps/v1/replicasets?watch=true", ["apps", "replicasets", "watch"]),
            (Method::GET, "/api/v1/namespaces/a/secrets/b", ["", "secrets", "get"]),
            (Method::POST, "/api/v1/namespaces/a/pods/b/binding", ["", "pods/binding", "create"]),
            (Method::PATCH, "/api/v1/persistentvolumes/a", ["", "persistentvolumes", "patch"]),
        ] {
            let rule =
                format!("{{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{verb}]}}");
            assert_eq!(rule_for(&method, path), Some(rule));
        }
        assert_eq!(rule_for(&Method::GET, "/apis/apps/v1"), None);
    }
}
