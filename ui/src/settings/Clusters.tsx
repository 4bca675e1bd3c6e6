import { Plus, Server } from "lucide-react";
import { Link } from "wouter";
import { path, send, withQuery } from "../api/http";
import type { List } from "../api/model";
import { useDenial, useGet, useTotalDenial } from "../api/queries";
import { DeleteButton } from "../kit/DeleteButton";
import { DialogButton } from "../kit/DialogButton";
import { Input, TextArea, type Values } from "../kit/fields";
import { FormDialog } from "../kit/FormDialog";
import { Heading } from "../kit/Heading";
import { Empty, Loaded } from "../kit/states";
import { Table } from "../kit/Table";
import { Connection, type ConnectionState, scoped } from "./Connection";

interface Cluster {
  name: string;
  server: string;
  project?: string;
  info?: { connectionState?: ConnectionState; serverVersion?: string; applicationsCount?: number };
}

export function Clusters() {
  return (
    <>
      <Heading title="Clusters">
        <DialogButton
          icon={Plus}
          tone="primary"
          denied={useTotalDenial("clusters", "create")}
          dialog={(close) => <AddDialog onClose={close} />}
        >
          Add a cluster
        </DialogButton>
      </Heading>
      <Loaded from={useGet<List<Cluster>>("/api/v1/clusters", { everyMs: 10_000 })}>
        {({ items }) =>
          items?.length ? (
            <Table label="Clusters" columns={["Name", "Server", "Version", "Applications", "Connection", ""]}>
              {items.map((each) => (
                <ClusterRow key={each.name + each.server} cluster={each} />
              ))}
            </Table>
          ) : (
            <Empty icon={Server} title="There is no cluster that you may see" />
          )
        }
      </Loaded>
    </>
  );
}

function ClusterRow({ cluster: { name, server, project, info } }: { cluster: Cluster }) {
  return (
    <tr>
      <td>
        <b>{name}</b>
      </td>
      <td>{server}</td>
      <td>{info?.serverVersion}</td>
      <td>
        <Link href={withQuery("/applications", { cluster: name || server })}>{info?.applicationsCount ?? 0}</Link>
      </td>
      <td>
        <Connection state={info?.connectionState} />
      </td>
      <td className="actions">
        <DeleteButton
          what={name || server}
          denied={useDenial("clusters", "delete", scoped(project, server))}
          run={() => send("DELETE", path`/api/v1/clusters/${server}`)}
        >
          Plumb forgets its credentials and stops syncing to it. Nothing in the cluster is deleted.
        </DeleteButton>
      </td>
    </tr>
  );
}

async function add(values: Values) {
  const [name, server, project, authority] = ["name", "server", "project", "authority"].map((each) =>
    values.text(each),
  );
  const caData = btoa(String.fromCharCode(...new TextEncoder().encode(authority)));
  const config = { bearerToken: values.text("token"), tlsClientConfig: { caData } };
  await send("POST", "/api/v1/clusters", { name, server, project, config });
}

function AddDialog({ onClose }: { onClose: () => void }) {
  return (
    <FormDialog title="Add a cluster" verb="Add" done="Added." onSubmit={add} onClose={onClose}>
      <p>
        To take these from your kubeconfig instead, run <code>plumb cluster add CONTEXT</code>.
      </p>
      <div className="row fill">
        <Input label="Name" name="name" required />
        <Input label="Project" name="project" placeholder="All" />
      </div>
      <Input label="API server URL" name="server" type="url" required />
      <Input label="Bearer token" name="token" type="password" autoComplete="new-password" required />
      <TextArea
        label="Certificate authority"
        name="authority"
        rows={5}
        hint="As PEM. Leave it empty if the system trusts the server."
      />
    </FormDialog>
  );
}
