//! The generators of an ApplicationSet. Those that ask a hosting service are in `scm`.

use std::collections::BTreeMap;

use crate::{AnyJson, LabelSelector, PullRequestGenerator, ScmProviderGenerator, StringMap, Template};

objects! {
    #[serde(remote = "Generator")]
    Generator {
        omit_empty {
            list: Option<ListGenerator>,
            clusters: Option<ClusterGenerator>,
            git: Option<GitGenerator>,
            scm_provider: Option<ScmProviderGenerator>,
            cluster_decision_resource: Option<ClusterDecisionGenerator>,
            pull_request: Option<PullRequestGenerator>,
            plugin: Option<PluginGenerator>,
            matrix: Option<MatrixGenerator>,
            merge: Option<MergeGenerator>,
            selector: Option<LabelSelector>,
        }
    }

    /// A generator inside a matrix or merge. A CRD cannot recurse, so the next level down is untyped.
    NestedGenerator {
        omit_empty {
            list: Option<ListGenerator>,
            clusters: Option<ClusterGenerator>,
            git: Option<GitGenerator>,
            scm_provider: Option<ScmProviderGenerator>,
            cluster_decision_resource: Option<ClusterDecisionGenerator>,
            pull_request: Option<PullRequestGenerator>,
            plugin: Option<PluginGenerator>,
            matrix: Option<AnyJson>,
            merge: Option<AnyJson>,
            selector: Option<LabelSelector>,
        }
    }

    ListGenerator {
        omit_empty { elements: Vec<AnyJson>, elements_yaml: String, template: Template }
    }

    ClusterGenerator {
        omit_empty { selector: LabelSelector, flat_list: bool, values: StringMap, template: Template }
    }

    GitGenerator {
        always { #[serde(rename = "repoURL")] repo_url: String, revision: String }
        omit_empty {
            directories: Vec<PathPattern>,
            files: Vec<PathPattern>,
            path_param_prefix: String,
            requeue_after_seconds: Option<i64>,
            values: StringMap,
            template: Template,
        }
    }

    PathPattern {
        always { path: String }
        omit_empty { exclude: bool }
    }

    ClusterDecisionGenerator {
        always { config_map_ref: String }
        omit_empty {
            name: String,
            label_selector: LabelSelector,
            requeue_after_seconds: Option<i64>,
            values: StringMap,
            template: Template,
        }
    }

    PluginGenerator {
        always { config_map_ref: ConfigMapName }
        omit_empty { input: PluginInput, requeue_after_seconds: Option<i64>, values: StringMap, template: Template }
    }

    ConfigMapName {
        always { name: String }
    }

    PluginInput {
        omit_empty { parameters: BTreeMap<String, AnyJson> }
    }

    MatrixGenerator {
        always { generators: Vec<NestedGenerator> }
        omit_empty { template: Template }
    }

    MergeGenerator {
        always { generators: Vec<NestedGenerator>, merge_keys: Vec<String> }
        omit_empty { template: Template }
    }
}

compiled_once!(Generator);
