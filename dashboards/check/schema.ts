// Grafana's own types, joined up. Its `Dashboard` leaves each panel's options untyped, so they are tied here to the
// panel's type. Grafana has no package with the Prometheus query's type, so that one alone is written out.

import type { DataLink, FieldMatcherID } from "@grafana/data";
import type * as grafana from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as timeline from "@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as series from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

/** `T` as JSON spells it: a string enum becomes its values. */
type Json<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;

type Field = Omit<grafana.FieldConfig, "custom" | "links"> & { links?: Pick<DataLink, "title" | "url">[] };

type Properties<T, Prefix extends string> = {
  [Key in keyof T & string]-?: { id: `${Prefix}${Key}`; value: T[Key] };
}[keyof T & string];

interface Override<Custom> {
  matcher: { id: FieldMatcherID; options: string };
  properties: (Properties<Field, ""> | Properties<Custom, "custom.">)[];
}

interface Query {
  refId: string;
  datasource: grafana.DataSourceRef;
  expr: string;
  instant: boolean;
  range: boolean;
  format?: "table";
  legendFormat?: string;
}

type Transformation =
  | { id: "merge"; options: Record<string, never> }
  | {
      id: "organize";
      options: {
        excludeByName: Record<string, boolean>;
        indexByName: Record<string, number>;
        renameByName: Record<string, string>;
      };
    };

type Kept = Omit<grafana.Panel, "type" | "options" | "fieldConfig" | "targets" | "transformations">;

interface PanelOf<Type, Options, Custom> extends Kept {
  type: Type;
  id: number;
  title: string;
  description: string;
  gridPos: grafana.GridPos;
  datasource: grafana.DataSourceRef;
  targets: Query[];
  transformations?: Transformation[];
  options: Options;
  fieldConfig: { defaults: Field & { unit: string; noValue: string; custom?: Custom }; overrides: Override<Custom>[] };
}

export type Panel = Json<
  | PanelOf<"stat", stat.Options, Record<string, never>>
  | PanelOf<"table", table.Options, table.FieldConfig>
  | PanelOf<"timeseries", series.Options, series.FieldConfig>
  | PanelOf<"state-timeline", timeline.Options, timeline.FieldConfig>
>;

type Row = Json<Omit<grafana.RowPanel, "panels">> & { gridPos: grafana.GridPos; panels: [] };

export type Dashboard = Json<Omit<grafana.Dashboard, "panels">> & { uid: string; panels: (Panel | Row)[] };
