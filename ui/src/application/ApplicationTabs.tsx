import { useMemo } from "react";
import { argo } from "../api/applications";
import type { ResourceTree } from "../api/model";
import { Differences } from "../diff/Differences";
import { ApplicationSettings } from "../edit/ApplicationSettings";
import { useAddress } from "../kit/address";
import { type Loadable, Loaded } from "../kit/states";
import { Tabs } from "../kit/Tabs";
import { Events } from "../object/Events";
import { ObjectDrawer } from "../object/ObjectDrawer";
import { joinItems } from "../resources/items";
import { Resources } from "../resources/Resources";
import { useApplication } from "./context";
import { History } from "./History";

export function ApplicationTabs({ tree }: { tree: Loadable<ResourceTree> }) {
  const { metadata, status } = useApplication();
  const { one, change } = useAddress();
  const items = useMemo(() => tree.data && joinItems(status.resources ?? [], tree.data), [status.resources, tree.data]);
  const open = items?.find((item) => item.key === one("object"));
  const differing = status.resources?.filter((resource) => resource.status === "OutOfSync").length;
  return (
    <>
      <Tabs
        // Argo CD's notifications link to the last sync with `operation=true`.
        current={one("tab") || (one("operation") && "history")}
        onChange={(tab) => change({ tab, operation: undefined }, "push")}
        tabs={[
          {
            id: "",
            label: "Resources",
            count: items?.length,
            render: () => <Loaded from={{ ...tree, data: items }}>{(data) => <Resources items={data} />}</Loaded>,
          },
          { id: "diff", label: "Differences", count: differing, render: () => <Differences /> },
          { id: "history", label: "History", render: () => <History /> },
          { id: "events", label: "Events", render: () => <Events address={argo(metadata, "/events")} /> },
          { id: "settings", label: "Settings", render: () => <ApplicationSettings /> },
        ]}
      />
      {open && (
        <ObjectDrawer key={open.key} item={open} onClose={() => change({ object: undefined, pane: undefined })} />
      )}
    </>
  );
}
