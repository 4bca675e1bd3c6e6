import { FolderKanban, Plus } from "lucide-react";
import { Link } from "wouter";
import { path, send } from "../api/http";
import type { List } from "../api/model";
import { useDenial, useGet, useTotalDenial } from "../api/queries";
import { DeleteButton } from "../kit/DeleteButton";
import { DialogButton } from "../kit/DialogButton";
import { tags } from "../kit/Facts";
import { Input, TextArea, type Values } from "../kit/fields";
import { FormDialog } from "../kit/FormDialog";
import { Heading } from "../kit/Heading";
import { Empty, Loaded } from "../kit/states";
import { Table } from "../kit/Table";
import { describeDestination, type Project } from "./project";

export function Projects() {
  return (
    <>
      <Heading title="Projects">
        <DialogButton
          icon={Plus}
          tone="primary"
          denied={useTotalDenial("projects", "create")}
          dialog={(close) => <CreateDialog onClose={close} />}
        >
          New project
        </DialogButton>
      </Heading>
      <Loaded from={useGet<List<Project>>("/api/v1/projects")}>
        {({ items }) =>
          items?.length ? (
            <Table label="Projects" columns={["Name", "Destinations", "Roles", "Sync windows", ""]}>
              {items.map((each) => (
                <ProjectRow key={each.metadata.name} project={each} />
              ))}
            </Table>
          ) : (
            <Empty icon={FolderKanban} title="There is no project that you may see" />
          )
        }
      </Loaded>
    </>
  );
}

function ProjectRow({
  project: {
    metadata: { name },
    spec,
  },
}: {
  project: Project;
}) {
  const denied =
    useDenial("projects", "delete", name) ??
    (name === "default" ? "The default project cannot be deleted." : undefined);
  return (
    <tr>
      <td>
        <Link className="name" href={path`/settings/projects/${name}`}>
          {name}
        </Link>{" "}
        <span className="muted">{spec.description}</span>
      </td>
      <td>{tags(spec.destinations?.map(describeDestination))}</td>
      <td>{spec.roles?.length ?? 0}</td>
      <td>{spec.syncWindows?.length ?? 0}</td>
      <td className="actions">
        <DeleteButton what={name} denied={denied} run={() => send("DELETE", path`/api/v1/projects/${name}`)}>
          Its roles and tokens go with it. A project that has applications cannot be deleted.
        </DeleteButton>
      </td>
    </tr>
  );
}

function create(values: Values) {
  const cluster = values.text("cluster");
  const destinations = values
    .lines("namespaces")
    .map((namespace) => ({ [cluster.includes("://") ? "server" : "name"]: cluster, namespace }));
  const spec = { description: values.text("description"), sourceRepos: values.lines("repositories"), destinations };
  return send("POST", "/api/v1/projects", { project: { metadata: { name: values.text("name") }, spec } });
}

function CreateDialog({ onClose }: { onClose: () => void }) {
  return (
    <FormDialog title="New project" verb="Create" onSubmit={create} onClose={onClose}>
      <div className="row fill">
        <Input label="Name" name="name" required />
        <Input label="Description" name="description" />
      </div>
      <TextArea label="Repositories" name="repositories" hint="One URL or pattern on each line." />
      <Input label="Cluster" name="cluster" defaultValue="in-cluster" required />
      <TextArea label="Namespaces" name="namespaces" hint="One name or pattern on each line." />
    </FormDialog>
  );
}
