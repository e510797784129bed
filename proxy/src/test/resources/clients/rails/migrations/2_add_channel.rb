class AddChannel < ActiveRecord::Migration[6.1]
  def up
    add_column :notes, :channel, :string, limit: 10
    change_column_null :notes, :channel, false, 'web'
    change_table :notes, bulk: true do |t|
      t.index :channel
      t.change :title, :string, limit: 80, null: false
    end
    rename_column :remarks, :body, :content
    remove_foreign_key :remarks, :notes
    add_foreign_key :remarks, :notes
    # The migrator holds its advisory lock on another connection.
    lock_name = ActiveRecord::Migrator.allocate.send(:generate_migrator_advisory_lock_id).to_s
    puts "locked #{select_value("SELECT IS_USED_LOCK(#{connection.quote(lock_name)}) IS NOT NULL")}"
  end
end
