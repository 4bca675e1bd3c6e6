import { History as HistoryIcon, Undo2 } from "lucide-react";
import { argo, rollBack } from "../api/applications";
import { path } from "../api/http";
import { type HistoryEntry, initiatorName, isAutomated, revisionsOf, sourcesOf } from "../api/model";
import { useGet } from "../api/queries";
import { DialogButton } from "../kit/DialogButton";
import { Check } from "../kit/fields";
import { FormDialog } from "../kit/FormDialog";
import { Revision } from "../kit/links";
import { Notice } from "../kit/Notice";
import { Empty } from "../kit/states";
import { Table } from "../kit/Table";
import { Time } from "../kit/Time";
import { Progress } from "../sync/Progress";
import { isSyncing, useApplication, useSyncDenial } from "./context";

export function History() {
  const app = useApplication();
  const denied = useSyncDenial();
  const entries = (app.status.history ?? []).toReversed();
  return (
    <>
      {entries.length === 0 ? (
        <Empty icon={HistoryIcon} title="Nothing has been deployed yet">
          Each sync that succeeds is listed here, and can be rolled back to.
        </Empty>
      ) : (
        <Table label="History" columns={["ID", "Commit", "Deployed", "Synced by", ""]}>
          {entries.map((entry, index) => (
            <tr key={entry.id}>
              <td className="muted fit">{entry.id}</td>
              <td>
                <Commits entry={entry} />
              </td>
              <td>
                <Time at={entry.deployedAt} />
              </td>
              <td>{initiatorName(entry.initiatedBy)}</td>
              <td className="actions">
                {index === 0 ? (
                  <span className="count">Latest</span>
                ) : (
                  <DialogButton
                    icon={Undo2}
                    denied={denied}
                    dialog={(close) => <RollbackDialog entry={entry} onClose={close} />}
                  >
                    Roll back
                  </DialogButton>
                )}
              </td>
            </tr>
          ))}
        </Table>
      )}
      {app.status.operationState && !isSyncing(app) && <Progress />}
    </>
  );
}

function Commits({ entry }: { entry: HistoryEntry }) {
  return revisionsOf(entry).map((revision, index) => (
    <Commit key={index} entry={entry} index={index} revision={revision} />
  ));
}

function Commit({ entry, index, revision }: { entry: HistoryEntry; index: number; revision: string }) {
  const { metadata } = useApplication();
  const source = sourcesOf(entry)[index];
  const isGit = !source?.chart && !source?.repoURL.startsWith("oci://");
  const address = argo(metadata, path`/revisions/${revision}/metadata`, { sourceIndex: index, versionId: entry.id });
  const { data, error } = useGet<{ author?: string; message?: string }>(isGit ? address : undefined, {
    freshMs: Infinity,
  });
  return (
    <p>
      <Revision id={revision} /> {source?.chart ?? data?.message?.split("\n")[0]}{" "}
      <span className="muted" title={error?.message ?? data?.author}>
        {error ? "The commit cannot be read." : data?.author && `by ${data.author.replace(/ <.*/, "")}`}
      </span>
    </p>
  );
}

function RollbackDialog({ entry, onClose }: { entry: HistoryEntry; onClose: () => void }) {
  const app = useApplication();
  const { metadata, spec } = app;
  return (
    <FormDialog
      title={`Roll back ${metadata.name}`}
      verb="Roll back"
      onClose={onClose}
      onSubmit={(values) => rollBack(app, entry.id, values.has("prune"))}
    >
      <p>
        This applies what was deployed <Time at={entry.deployedAt} />:
      </p>
      <div className="card padded">
        <Commits entry={entry} />
      </div>
      {isAutomated(spec.syncPolicy) && (
        <Notice tone="held">Auto-sync would undo the rollback, so it is paused until someone resumes it.</Notice>
      )}
      <Check label="Prune" hint="Delete objects that this release did not have" name="prune" />
    </FormDialog>
  );
}
