package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.util.List;
import org.pgtandem.cli.terminal.Units;

final class ResyncScene implements Scene {
    private static final String DAMAGED = "SELECT count(*) FROM customers WHERE name = 'damaged'";

    @Override
    public String title() {
        return "Someone damages a table on the target";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        stage.target().execute("UPDATE customers SET name = 'damaged' WHERE id % 3 = 0");
        stage.print("A stray UPDATE has overwritten "
                + Units.count(stage.target().queryLong(DAMAGED), "name") + " in customers.");
        long ordersBefore = stage.target().countOrders();
        stage.subscription().resync(List.of("customers"));
        stage.print("`resync customers` copies that one table again, in " + stage.catchUp() + ".");
        stage.print("Damaged names left: " + stage.target().queryLong(DAMAGED) + ". Meanwhile "
                + Units.count(stage.target().countOrders() - ordersBefore, "new order") + " arrived.");
    }
}
