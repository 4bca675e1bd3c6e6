import { Bell } from "lucide-react";
import type { List, Metadata } from "../api/model";
import { useGet } from "../api/queries";
import { Prose } from "../kit/Prose";
import { Empty, Loaded } from "../kit/states";
import { Status } from "../kit/Status";
import { Table } from "../kit/Table";
import { Time } from "../kit/Time";

interface Event {
  metadata: Metadata;
  type?: string;
  reason?: string;
  message?: string;
  count?: number;
  lastTimestamp?: string | null;
}

const timeOf = (event: Event) => event.lastTimestamp ?? event.metadata.creationTimestamp ?? "";

export function Events({ address }: { address: string }) {
  return (
    <Loaded from={useGet<List<Event>>(address, { everyMs: 5000 })}>
      {({ items }) =>
        items?.length ? (
          <Table label="Events" columns={["Type", "Reason", "Message", "When"]}>
            {items
              .toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)))
              .reverse()
              .map((event) => (
                <tr key={event.metadata.name}>
                  <td className="fit">
                    <Status of={event.type} />
                  </td>
                  <td className="fit">{event.reason}</td>
                  <td>
                    <Prose of={event.message ?? ""} />{" "}
                    {(event.count ?? 1) > 1 && <span className="count">×{event.count}</span>}
                  </td>
                  <td className="muted fit">
                    <Time at={timeOf(event)} />
                  </td>
                </tr>
              ))}
          </Table>
        ) : (
          <Empty icon={Bell} title="No recent events">
            Kubernetes keeps events for an hour by default.
          </Empty>
        )
      }
    </Loaded>
  );
}
