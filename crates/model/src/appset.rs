//! An ApplicationSet: generators of parameters, and the template that turns each row into an Application.

use crate::{ApplicationSpec, Generator, Health, IntOrString, ObjectMeta, ResourceStatus, StringMap, Time};

objects! {
    #[serde(remote = "ApplicationSet")]
    ApplicationSet {
        always {
            #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
            metadata: ObjectMeta,
            spec: SetSpec,
        }
        omit_empty { api_version: String, kind: String, status: SetStatus }
    }

    SetSpec {
        always { generators: Vec<Generator>, template: Template }
        omit_empty {
            go_template: bool,
            go_template_options: Vec<String>,
            template_patch: Option<String>,
            apply_nested_selectors: bool,
            sync_policy: Option<SetSyncPolicy>,
            strategy: Option<SetStrategy>,
            preserved_fields: Option<PreservedFields>,
            ignore_application_differences: Vec<IgnoreApplicationDifferences>,
        }
    }

    Template {
        always { metadata: TemplateMeta, spec: ApplicationSpec }
    }

    TemplateMeta {
        omit_empty {
            name: String,
            namespace: String,
            labels: StringMap,
            annotations: StringMap,
            finalizers: Vec<String>,
        }
    }

    SetSyncPolicy {
        omit_empty {
            #[schemars(extend("enum" = ["create-only", "create-update", "create-delete", "sync"]))]
            applications_sync: String,
            preserve_resources_on_deletion: bool,
        }
    }

    SetStrategy {
        omit_empty { #[serde(rename = "type")] kind: String, rolling_sync: Option<RollingSync>, deletion_order: String }
    }

    RollingSync {
        omit_empty { steps: Vec<RolloutStep> }
    }

    RolloutStep {
        omit_empty {
            match_expressions: Vec<StepExpression>,
            #[schemars(with = "IntOrString")]
            max_update: Option<IntOrString>,
        }
    }

    StepExpression {
        omit_empty { key: String, operator: String, values: Vec<String> }
    }

    PreservedFields {
        omit_empty { annotations: Vec<String>, labels: Vec<String> }
    }

    IgnoreApplicationDifferences {
        omit_empty { name: String, json_pointers: Vec<String>, jq_path_expressions: Vec<String> }
    }

    SetStatus {
        omit_empty {
            conditions: Vec<SetCondition>,
            application_status: Vec<RolloutStatus>,
            resources: Vec<ResourceStatus>,
            resources_count: i64,
            health: Health,
        }
    }

    SetCondition {
        always { #[serde(rename = "type")] kind: String, status: String, reason: String, message: String }
        omit_empty { last_transition_time: Option<Time> }
    }

    RolloutStatus {
        always { application: String, status: String, message: String, step: String, target_revisions: Vec<String> }
        omit_empty { last_transition_time: Option<Time> }
    }
}

compiled_once!(ApplicationSet);
