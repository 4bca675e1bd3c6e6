// What keeps a set from being as it should: errors, and deletions that wait for approval.

import { path, send } from "../api/http";
import { useDenial } from "../api/queries";
import { usePolicyName } from "../application/context";
import { DialogButton } from "../kit/DialogButton";
import { tags } from "../kit/Facts";
import { FormDialog } from "../kit/FormDialog";
import { Notice, Notices } from "../kit/Notice";
import { counted } from "../kit/words";
import type { ApplicationSet } from "./set";

export function SetNotices({ set: { metadata, spec, status } }: { set: ApplicationSet }) {
  const denied = useDenial(
    "applicationsets",
    "update",
    usePolicyName(spec.template?.spec?.project ?? "", metadata.name, metadata.namespace),
  );
  const conditions = status?.conditions ?? [];
  const errors = conditions.filter((each) => each.type === "ErrorOccurred" && each.status === "True");
  const held = (status?.resources ?? []).filter((each) => each.requiresDeletionConfirmation).map((each) => each.name);
  const approve = () =>
    send("POST", path`/api/plumb/v1/applicationsets/${metadata.name}/confirm`, { appsetNamespace: metadata.namespace });
  const dialog = (close: () => void) => (
    <FormDialog
      title={`Delete ${counted(held.length, "application")}?`}
      verb="Approve the deletion"
      tone="danger"
      onSubmit={approve}
      onClose={close}
    >
      <p>The set no longer generates these:</p>
      {tags(held)}
    </FormDialog>
  );
  return (
    <>
      <Notices tone="bad" texts={errors.map((each) => each.message)} />
      {held.length > 0 && (
        <Notice
          tone="held"
          action={
            <DialogButton denied={denied} dialog={dialog}>
              Review the deletion
            </DialogButton>
          }
        >
          The set no longer generates {counted(held.length, "application")}. None is deleted until someone approves.
        </Notice>
      )}
    </>
  );
}
