package org.pgtandem.cli.demo;

import java.sql.SQLException;
import org.pgtandem.cli.terminal.ProgressDisplay;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

final class CopyScene implements Scene {
    @Override
    public String title() {
        return "pgtandem run: the schema, then the rows";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        stage.startRun();
        ProgressDisplay progress = ProgressDisplay.start(stage.subscription()::status);
        String time;
        try (progress) {
            time = stage.catchUp();
        }
        Status status = stage.subscription().status();
        long rows = status.tables().stream().mapToLong(TableStatus::copiedRows).sum();
        stage.print("Copied " + Units.count(rows, "row") + " in "
                + Units.count(status.tables().size(), "table") + ", with their indexes and foreign keys, in " + time
                + ".");
        stage.print("Meanwhile the source committed " + Units.count(stage.load().commits(), "transaction") + ".");
    }
}
